import pytest

from mimir.contract.errors import InvalidParams
from mimir.contract.text import check_encoding, decode

SAMPLES = {
    "cp1250": "Paweł Łęcki",
    "cp1252": "Zoë Müller",
    "shift_jis": "山田太郎",
    "iso2022_jp": "山田太郎",
    "gbk": "王小明",
    "koi8-r": "Иван Петров",
    "euc-kr": "김민준",
    "utf-16-le": "Ann",
    "utf-16-be": "Zoë",
}


@pytest.mark.parametrize("encoding", SAMPLES)
def test_no_encoding_is_guessed_and_a_named_one_spares_unicode_files(encoding):
    note = f"# Deploys\n\nRun make deploy.\nOwner: {SAMPLES[encoding]}\n"
    with pytest.raises(InvalidParams, match="--encoding"):
        decode(note.encode(encoding))
    for saved_as in (encoding, "utf-8", "utf-8-sig", "utf-16", "utf-32"):
        assert decode(note.encode(saved_as), encoding) == note


def test_one_bad_byte_is_named_with_its_line():
    with pytest.raises(InvalidParams, match="not UTF-8: line 2 has the byte 0x92"):
        decode("Zoë\n".encode() + b"it\x92s")


@pytest.mark.parametrize("name", ["klingon", "base64", "unicode_escape", "idna", "undefined", "a\0"])
def test_only_character_encodings_can_be_named(name):
    with pytest.raises(InvalidParams):
        check_encoding(name)
