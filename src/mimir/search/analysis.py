"""Turns text into index terms.

A term is a 64-bit hash, so an index keeps no vocabulary. The low two bits give the term's kind.
"""

import functools
import hashlib
import re
import string
import struct
import unicodedata
from collections.abc import Iterable

import numpy as np
import tantivy
from numpy.typing import NDArray

Terms = NDArray[np.int64]

KIND = 3
WORD = 0  # a stemmed word, a part of an identifier, or two characters of a script without spaces
WHOLE = 1  # an identifier as written (err_7042, 2026.4.10), or one Chinese character
MINOR = 2  # searched for only when a query has nothing else: stop words, punctuation
FOLDER = 3  # a path or a prefix of one

STOP_WORDS = frozenset(
    """a about after all also am an and any are as at be because been before being between both but by can
    could d did do does doing during each for from had has have having he her here hers him his how i if in
    into is it its just ll m me might more most my no nor not of on or other our ours re s shall she should so
    some such t than that the their them then there these they this those through to too us ve very was we
    were what when where which while who whom whose why will with would you your yours""".split()  # noqa: SIM905
)

_IRREGULAR = {
    form: forms[0]
    for forms in map(
        str.split,
        """begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
        child children, choose chose chosen, come came, draw drew drawn, feel felt, find found,
        freeze froze frozen, get got gotten, give gave given, go went gone goes, grow grew grown, hide hid hidden,
        hold held, index indices, keep kept, know knew known, lose lost, make made, meet met,
        override overrode overridden, pay paid, rebuild rebuilt, rewrite rewrote rewritten, run ran, say said,
        see saw seen, sell sold, send sent, spend spent, take took taken, teach taught, tell told, think thought,
        throw threw thrown, win won, write wrote written""".split(","),  # noqa: SIM905
    )
    for form in forms[1:]
}
_TERM = struct.Struct("q")
_FIRST_HAN = "\u3400"
_LONGEST_WORD = 128
_LONGEST_CACHED = 48
_UNSPACED = (  # Thai, Lao, Myanmar, Khmer, kana, Han, and Hangul, whose words carry their particles
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U000323af"
)
# \w leaves out the vowel signs of the Indic scripts; U+0964 and U+0965 are their full stops.
_LETTER = rf"(?:(?![{_UNSPACED}])[\w\u0900-\u0963\u0966-\u0dff])"
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}+(?:[.-]{_LETTER}+)*)|([^\s\0-\x7f])")
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200c\u200d\ufe0f]")
# Normalising sorts each run of combining marks in quadratic time, so a space breaks up any run that is too long.
_MARK_RUN = re.compile(r"[\W\uff9e\uff9f]{30}")
# The definite article, with the particles that may stand before it, is written as part of the word.
_ARTICLE = re.compile(r"(?:[وفبك]?ال|و?لل|(?:[ושכמ]?ה)+)(?=..)")
_LETTERS = re.compile(rf"[^\W\d_{_UNSPACED}]{{4,}}")
_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\dA-Z_.-]+|[A-Z]|\d+")
_VERSION = re.compile(r"(?<!\d)\d+(?:\.\d+)+")
_PUNCTUATION = string.punctuation.encode()
_WORD_BYTES = (string.ascii_letters + string.digits + "_.-").encode() + bytes(range(128, 256))
_KEEP_WORDS = bytes(byte if byte in _WORD_BYTES else 32 for byte in range(256))
_KEEP_PUNCTUATION = bytes(byte if byte in _PUNCTUATION else 32 for byte in range(256))
_STEMMER = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw())
    .filter(tantivy.Filter.ascii_fold())
    .filter(tantivy.Filter.stemmer("english"))
    .filter(tantivy.Filter.stemmer("russian"))
    .build()
)


def terms(text: str) -> Terms:
    """Every term of a text, repeats included: its words in order, then its runs of punctuation."""
    raw = text.encode(errors="replace")
    marks = set(raw.translate(_KEEP_PUNCTUATION).split())
    packed = _split(raw) + [_marks(mark[:_LONGEST_CACHED]) for mark in marks]
    return np.frombuffer(b"".join(packed), np.int64)


def word_terms(text: str) -> list[int]:
    """As `terms`, as a list and without the runs of punctuation."""
    return memoryview(b"".join(_split(text.encode(errors="replace")))).cast("q").tolist()


def content_terms(text: str) -> list[int]:
    """The terms of a text's words in order, without stop words and whole identifiers."""
    return [term for term in word_terms(text) if term & KIND == WORD]


def spellings(text: str) -> set[str]:
    """The distinct words of four letters or more, in lower case but otherwise as written."""
    return {word for word in set(_LETTERS.findall(text.lower())) if len(word) <= _LONGEST_CACHED}


def mark_terms(run: str) -> list[int]:
    """The terms that a text must hold to contain this run of punctuation."""
    return [_term(run[at : at + 3], MINOR) for at in range(max(len(run) - 2, 1))]


def word_codes(found: Terms) -> NDArray[np.uint16]:
    """The words among these terms in 16 bits each: enough to tell a query's few words from the rest."""
    return np.asarray(found[found & KIND == WORD] >> 2).astype(np.uint16)


def unspaced_pairs(text: str) -> list[str]:
    """Each two adjacent characters of the scripts that are written without spaces."""
    return [run[at : at + 2] for run in _UNSPACED_RUN.findall(text) for at in range(max(len(run) - 1, 1))]


def folder_term(path: str) -> int:
    return _term(path, FOLDER)


def folder_terms(path: str) -> Terms:
    """One term for the path and one for each folder above it."""
    ends = [at for at, character in enumerate(path) if character == "/"]
    return np.array([folder_term(path[:end]) for end in [*ends, len(path)]], np.int64)


def stem(word: str) -> str:
    if len(word) > _LONGEST_CACHED:  # no real word, and the stemmer would take quadratic time
        return word
    if article := _ARTICLE.match(word):
        word = word[article.end() :]
    return _STEMMER.analyze(_IRREGULAR.get(word, word))[0]


def _term(text: str, kind: int) -> int:
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True) & ~KIND | kind


def _split(raw: bytes) -> list[bytes]:
    """The packed terms of each word."""
    words = raw.replace(b"\\_", b"_").translate(_KEEP_WORDS).replace(b". ", b" ").split()
    if max(map(len, words), default=0) <= _LONGEST_CACHED:
        return list(map(_cached_word, words))
    return [_cached_word(word) if len(word) <= _LONGEST_CACHED else _word(word) for word in words]


def _pack(found: Iterable[int]) -> bytes:
    return b"".join(map(_TERM.pack, found))


@functools.lru_cache(4096)
def _marks(run: bytes) -> bytes:
    """Runs of one to three marks, so that `?.` is found inside `()?.`."""
    return _pack({_term(run[at : at + size].decode(), MINOR) for size in (1, 2, 3) for at in range(len(run))})


def _word(raw: bytes) -> bytes:
    if raw.isdigit() or (raw.isalpha() and raw[1:].islower()):
        return _part(raw.decode())
    if raw.isascii() and b".." not in raw and b"--" not in raw:
        return _compound(raw.decode().strip(".-"))
    decomposed = unicodedata.normalize("NFKD", _MARK_RUN.sub(r"\g<0> ", raw.decode()))
    text = unicodedata.normalize("NFC", _ACCENT.sub("", decomposed))
    return b"".join(
        _compound(compound) if compound else _pairs(unspaced) if unspaced else _pack([_term(symbol, MINOR)])
        for unspaced, compound, symbol in _TOKEN.findall(text)
    )


_cached_word = functools.lru_cache(65_536)(_word)


def _pairs(run: str) -> bytes:
    # A Chinese character is often a word by itself; a letter of the other scripts is not.
    characters = [_term(character, WHOLE) for character in run if character >= _FIRST_HAN]
    pairs = [] if len(run) == len(characters) == 1 else unspaced_pairs(run)
    return _pack([_term(pair, WORD) for pair in pairs] + characters)


def _compound(token: str) -> bytes:
    """The parts of `os.atomicWrite`, then `atomicWrite` and the whole of it."""
    if len(token) > _LONGEST_WORD:
        parts, wholes = re.split(r"[_.-]", token), {token}
    elif token.isalpha() and (token[1:].islower() or not token.isascii()):
        return _part(token)
    else:
        parts = _PART.findall(token)
        wholes = {token}
        if "." in token or "-" in token:
            wholes.update(token.split("."), token.replace("-", ".").split("."), _VERSION.findall(token))
        wholes.difference_update(parts, [""])
        parts += sorted(filter(str.isalpha, wholes))  # GitHub is also the word github
    packed = [_cached_part(part) if len(part) <= _LONGEST_CACHED else _part(part) for part in parts if part]
    return b"".join(packed) + _pack([_term(whole.casefold(), WHOLE) for whole in wholes if whole])


def _part(part: str) -> bytes:
    part = part.casefold()
    return _TERM.pack(_term(part, MINOR) if part in STOP_WORDS else _term(stem(part), WORD))


_cached_part = functools.lru_cache(8192)(_part)
