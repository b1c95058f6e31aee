"""Secrets in no known syntax: strings that are plainly generated, judged by the words around them."""

import re
from collections.abc import Iterator
from itertools import pairwise

from mimir.redact import rules
from mimir.redact.judging import is_mixed, is_random, is_stand_in
from mimir.redact.tokens import Span

_IN_VALUE = re.sub(rb"[^a]", b" ", re.sub(rb"[\w+/.~!#%*^@$-]", b"a", bytes(range(256))))
_RUN = re.compile(b"a" * 12 + b"+")
# Few words or identifiers have one of these.
_IRREGULAR = re.compile(r"[0-9][A-Za-z]|[A-Za-z][A-Z][a-z][A-Z0-9]|[a-z][A-Z][A-Z0-9]|[A-Za-z0-9][!#%*^][A-Za-z0-9]")
_AFTER_USER_OR_OPTION = re.compile(r"(?:[a-z][a-z0-9_]{2,20}/|-[pP])([A-Za-z0-9]{12,}+)(?:@|$)")  # scott/…@host, -p…
_NAME_OR_PATH = re.compile(
    r"^(?:[./~$]|--|[@#%-][a-z]{3})|\.[A-Za-z]{1,5}(?:/|$)|/[a-z]{4,}+/|%[0-9A-F]{2}.*%[0-9A-F]{2}"
    r"|^[a-z]*+[A-Z]++(?:_[A-Z]++)++$|^(?i:sha|aes|rsa|ecdhe?|tls|md5)[0-9]*+[_-]"
)
_JOINED_WORDS = re.compile(r"(?:^|[_.-])(?:(?:[A-Z]{3,}+|[A-Z]?[a-z]{3,}+(?:[A-Z][a-z]{2,}+)*+)[_.-]){2}")
_OF_ONE_CASE = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[a-z0-9]{24,}|[A-Z0-9]{16,}|\w{4,6}(?:-\w{4,6}){2,}", re.ASCII
)
_PREFIXED = re.compile(
    r"([A-Za-z][A-Za-z0-9]{1,9})[_.-]((?:[a-z][a-z0-9]{1,7}[_-]){0,2})([A-Za-z0-9]{20,}|(?=.*[A-Z])[A-Za-z0-9_-]{40,})"
)
_SAYS_KEY = re.compile(r"(?<![a-z])(?:live|prod|api|key|pat|sk|secret|token|tok|tkn?)[_-]")
_WORD = re.compile(r"[A-Z]?[a-z]++|[A-Z]++(?![a-z])")
# Where programs are handed their secrets: a variable, a header, an option, or the argument after a user's name.
_SLOT = re.compile(
    r"""(?:\b[A-Z][A-Z0-9_]{2,60}+ ?[=:] ?|\bX-[\w-]{2,40}+: ?| -(?:[a-zA-Z]|-value)[ ](?:\w{1,30}+[,:%])?| -(?=\Z)"""
    r"""|\([^()]{0,60}["'][\w.@-]{1,40}+["'], ?(?=["']))["']?\Z"""
)
_AFTERWORD = re.compile(r"""["'`);, ]*+(?:(?:is|was|as)\b|[#(|←–—]|//|<-|- )[^\n.]*+""")
_LINE_TO_ITSELF = re.compile(r"\W*+(?:(?i:default|\w{0,12}value|data|string)\W++)?")
_IMAGE = re.compile(r"\w/[\w.-]*+:\Z")  # and then its tag
_LAST_IN_URL = re.compile(r"/([\w-]{20,}+)(?:/[a-z_]{0,12}+)?$")
_LINKING_WORDS = ("is", "be", "was", "value")
_CLAUSE_ENDS = {*_LINKING_WORDS, "for", "of", "between", "on", "in", "from", "should", "must", "expires"}
_NOUNS = {"password", "secret", "token", "key", "credential"}

_SECRET_CUES = set(rules.SECRET_CUES.split())
_ANY_CUES = _SECRET_CUES.union(rules.ACCOUNT_CUES.split())
_ID_WORDS, _ID_PREFIXES = set(rules.ID_WORDS.split()), set(rules.ID_PREFIXES.split())
_NOT_SECRET, _SECRET_KEYS = set(rules.NOT_SECRET.split()), set(rules.SECRET_KEYS.split())
_SECRET_URL = re.compile("|".join(rules.SECRET_URLS.split()))
_REACH = 100
_LONGEST = 400
_PLAINLY_GENERATED = 6.0


def generated(text: str) -> Iterator[Span]:
    for run in _RUN.finditer(text.encode("ascii", "replace").translate(_IN_VALUE)):
        start, end = run.span()
        if end - start > _LONGEST or not _IRREGULAR.search(text, start, end):
            continue
        end = start + len(text[start:end].rstrip(".").removesuffix("**"))
        if text.startswith("://", start - 1):
            yield from _in_url(text, start, end)
            continue
        if (inner := _AFTER_USER_OR_OPTION.match(text, start, end)) and is_mixed(inner[1]):
            start, end = inner.span(1)
        if _is_secret(text, start, end, is_login=bool(inner) and (text[start - 1] != "/" or text.startswith("@", end))):
            padding = text[end : end + 2]
            yield start, end + len(padding) - len(padding.lstrip("="))


def _in_url(text: str, start: int, end: int) -> Iterator[Span]:
    """Webhooks and RPC endpoints carry their secret as the last part of the path."""
    found = _LAST_IN_URL.search(text, start, end)
    if not found or not _SECRET_URL.search(text, start, found.start() + 1):
        return
    if is_random(found[1], _PLAINLY_GENERATED) and not _names_an_id(_words(text[start : found.start()])[-1:]):
        yield found.span(1)


def _is_secret(text: str, start: int, end: int, *, is_login: bool) -> bool:
    value = text[start:end]
    if _NAME_OR_PATH.search(value) or text.startswith(("(", "["), end) or text.endswith(("\\", "]"), 0, start):
        return False
    prefixed = _PREFIXED.fullmatch(value)
    body = prefixed[3] if prefixed else value
    if _JOINED_WORDS.search(body):
        return False
    is_like_id = not is_mixed(body)  # hashes and ids are mostly of one case
    if (is_like_id and not _OF_ONE_CASE.fullmatch(body)) or not _looks_generated(body) or is_stand_in(value):
        return False
    earlier, _, line = text[max(0, start - _REACH) : start].rpartition("\n")
    words = _words(earlier.rstrip().rpartition("\n")[2] if _LINE_TO_ITSELF.fullmatch(line) else line)
    is_in_arn = "arn:" in line.rpartition(" ")[2]
    if is_in_arn or _names_an_id(words[-2:]) or (prefixed and prefixed[1].lower() in _ID_PREFIXES):
        return False
    is_long = len(body) >= (40 if is_like_id else 28)
    if prefixed and not line.endswith(("/", ",")) and (is_long or _SAYS_KEY.search(value, 0, prefixed.end(2))):
        return True  # the form of a vendor's token
    afterword = _AFTERWORD.match(text, end, end + _REACH)
    following = _words(afterword[0])[:6] if afterword else []
    if is_like_id:
        return _is_named_before(words, line) or _is_named_after(following)
    is_in_slot = (body.isalnum() or text.startswith("=", end)) and len(body) >= 14 and _SLOT.search(line)
    has_cue = _has_cue(words[-10:], _ANY_CUES) or _has_cue(following, _SECRET_CUES)
    return bool(is_login or is_in_slot or has_cue) and "public" not in words


def _is_named_before(words: list[str], line: str) -> bool:
    """A commit or an id often stands in a sentence about a secret, so the words must name the string itself."""
    if words and words[-1] in _LINKING_WORDS:  # "the secret for staging is", but not "the password job is"
        subject = _first_clause(words[-10:])
        return bool(subject) and subject[-1] in _NOUNS and not _names_an_id(subject)
    if _IMAGE.search(line):
        return False
    near = words[-4:] if line.endswith(("=", '"', "'")) or "authorization" in words else words[-1:]
    is_users_key = words[-1:] == ["key"] and "username" in words
    return (is_users_key or _has_cue(near, _SECRET_CUES)) and not _names_an_id(near)


def _is_named_after(words: list[str]) -> bool:
    """As in "is the API key for CI", but not "is the login fix"."""
    clause = _first_clause(words[1:])
    return bool(clause) and clause[-1] in _NOUNS and not _names_an_id(clause)


def _first_clause(words: list[str]) -> list[str]:
    """Cuts the words where a secret's name is followed by a preposition or a verb."""
    ends = (at for at, (word, then) in enumerate(pairwise(words), 1) if word in _NOUNS and then in _CLAUSE_ENDS)
    return words[: next(ends, len(words))]


def _looks_generated(value: str) -> bool:
    value = re.sub("[A-Z]{3,}+(?:_[A-Z]{2,}+)++", lambda name: name[0].lower(), value)  # judged as words
    # Evidence adds up along a long identifier too, so more of it is needed there.
    return is_random(value, min(max(_PLAINLY_GENERATED, len(value) / 4), 16) if len(value) > 16 else 3.5)


def _has_cue(words: list[str], cues: set[str]) -> bool:
    return any(
        before in _SECRET_KEYS or (word in cues and before not in _NOT_SECRET) if word == "key" else word in cues
        for before, word in pairwise(["", *words])
    )


def _names_an_id(words: list[str]) -> bool:
    """Whether the words speak of an id, a hash, or a key or token that is no secret, such as a page token."""
    return any(
        word in _ID_WORDS
        or (before in _NOT_SECRET and (word == "token" or (word == "key" and before not in _SECRET_KEYS)))
        for before, word in pairwise(["", *words])
    )


def _words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]
