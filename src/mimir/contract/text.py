"""Files as text, alike for `mimir ingest` and an upload."""

import codecs
import json
import re

from mimir.contract.errors import InvalidParams
from mimir.contract.files import is_export
from mimir.contract.instructions import without_block

_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_NOT_FOR_FILES = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "utf-7")
_HAS_NUL = "It holds a NUL character, as binary files and UTF-16 with no byte-order mark do."
# Binary files, unmarked UTF-16 and ISO-2022 can all be valid UTF-8.
_NOT_TEXT = re.compile(r"\x00|\x1b\$[@B()]")


def decode(data: bytes, encoding: str | None = None) -> str:
    """Reads UTF-8, or what a byte-order mark says. `encoding` is for the files that are neither; none is guessed."""
    marked = json.detect_encoding(data)
    try:
        return _read(data, marked if marked in _MARKED else "utf-8")
    except InvalidParams as error:
        if marked in _MARKED:
            raise
        if encoding:
            return _read(data, encoding)
        raise InvalidParams(
            f"{error} Save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding shift_jis."
        ) from None


def decode_note(data: bytes, encoding: str | None = None) -> str:
    """Reads a note with plain line ends and no block of `mimir connect`, or an export exactly as it was written."""
    text = decode(data, encoding)
    # An export starts with a bare line feed, unless git or an editor has converted the whole file.
    if text.startswith("---\n") and is_export(text):
        return text
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if is_export(text) else without_block(text)


def check_encoding(name: str | None) -> None:
    """Refuses a name that is not a character encoding."""
    try:
        if name and codecs.lookup(name).name in _NOT_FOR_FILES:
            raise LookupError(name)
        "".encode(name or "utf-8")  # refuses codecs such as base64
    except (LookupError, ValueError):
        raise InvalidParams(f"There is no encoding named {name!r}. Try cp1252, shift_jis, gbk or koi8-r.") from None


def _read(data: bytes, encoding: str) -> str:
    name = encoding.upper().removesuffix("-SIG")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if b"\0" in data and not name.startswith(("UTF-16", "UTF-32")):
            raise InvalidParams(_HAS_NUL) from None
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidParams(f"It is not {name}: line {line} has the byte 0x{error.object[error.start]:02X}.") from None
    if found := _NOT_TEXT.search(text):
        raise InvalidParams(_HAS_NUL if found[0] == "\0" else "It is in an ISO-2022 encoding.")
    return text
