"""Secrets that their own form gives away: vendors' tokens and private keys."""

import re
from collections.abc import Iterator
from functools import cache

from mimir.redact.judging import is_mixed, is_random, is_stand_in
from mimir.redact.rules import ALNUM, BASE64, CERTAIN_PREFIXES, DOUBTFUL_PREFIXES, TOKENS

Span = tuple[int, int]

_BODIES = {prefix: body for prefixes, body in TOKENS.values() for prefix in prefixes.split()}
# Long runs of a token's characters are rare in prose, and bytes.translate finds them at memory speed.
_IN_TOKEN = re.sub(rb"[^a]", b" ", re.sub(rb"[\w+/=.~-]", b"a", bytes(range(256))))
_LONG_RUN = re.compile(b"a" * 20 + b"+")
# A word also starts after an escape such as \n or %3D, as in a pasted log.
_WORD_START = re.compile(rf"(?<!{ALNUM})|(?<=\\[nrt])|(?<=%[0-9A-F]{{2}})|(?<=\\u00[0-9a-fA-F]{{2}})")

_NOT_PLAINLY_WORDS = -5.0

_AWS_SECRET = re.compile(rf"(?<![A-Za-z0-9+/_.-]){BASE64}{{40}}(?![A-Za-z0-9+/=_-])")
_NEAR_AWS_SECRET = re.compile(r"AKIA|ASIA|(?i:secret[ _-]*+(?:access[ _-]*+)?key|aws[ _-]*+secret)")
_AWS_REACH = 160

_PEM_MARKER = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_PEM_LINE = re.compile(r"[A-Za-z0-9+/=]{32,}+")
_PEM_CUT_LINE = re.compile(r"(?:\r?\n|\\n)[ \t]*+(?![A-Z]?[a-z]++\b)[A-Za-z0-9+/=]++(?![ \t]*+\w|[.:,-])")
_PEM_BARE_GAP = re.compile(r"(?:\\[nr]|\W|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]*+)*+")
_PEM_GAP = 200  # room between lines for armour headers, indents, quotes and log prefixes
_PEM_FULL_LINE = 60


def tokens(text: str) -> Iterator[Span]:
    for run in _LONG_RUN.finditer(text.encode("ascii", "replace").translate(_IN_TOKEN)):
        yield from _prefixed(text, *run.span())
        yield from _aws_secrets(text, *run.span())


def private_keys(text: str) -> Iterator[Span]:
    markers = list(_PEM_MARKER.finditer(text))
    for begin, following in zip(markers, [*markers[1:], None], strict=False):
        if begin[1] != "BEGIN":
            continue
        limit = following.start() if following else len(text)
        lines: list[Span] = []
        end, is_bare = begin.end(), True
        for line in _PEM_LINE.finditer(text, end, limit):
            if line.start() - end > _PEM_GAP:
                break
            follows = _PEM_BARE_GAP.fullmatch(text, end, line.start()) is not None
            start = line.start() + (text[line.start() - 1 : line.start() + 1] == "\\n")
            if is_mixed(line[0]) and (follows or len(line[0]) >= _PEM_FULL_LINE) and is_random(line[0]):
                lines.append((start, line.end()))
                end, is_bare = line.end(), is_bare and follows
        if not lines:
            continue
        if following and following[1] == "END" and limit - end <= _PEM_GAP:
            yield begin.start(), following.end()
        elif is_bare:
            cut = _PEM_CUT_LINE.match(text, end, limit)
            yield begin.start(), cut.end() if cut else end
        else:
            yield from lines  # the words between them stay


def _prefixed(text: str, start: int, end: int) -> Iterator[Span]:
    read_to: dict[str, int] = {}  # so that sk-sk-sk-… is read once
    for found in _prefixes().finditer(text, start, end):
        prefix = found[0].replace("__", "_")
        if found.start() < read_to.get(prefix, 0) or not _WORD_START.match(text, found.start()):
            continue
        # A second underscore is the trace of an escaped one, or else the body's first character.
        pattern = _body(prefix)
        if body := pattern.match(text, found.end()) or pattern.match(text, found.end() - found[0].endswith("__")):
            read_to[prefix] = body.end()
            is_real = is_random(body[0]) if prefix in DOUBTFUL_PREFIXES else is_random(body[0], _NOT_PLAINLY_WORDS)
            # A name may come before the random part, as in sk-proj-billing-….
            is_real = is_real or (len(body[0]) > 40 and is_random(body[0][-32:]))
            if (is_real or prefix in CERTAIN_PREFIXES) and not is_stand_in(body[0]):
                yield found.start(), body.end()


def _aws_secrets(text: str, start: int, end: int) -> Iterator[Span]:
    """Finds AWS's secret keys, which have no prefix, by the key id or the words near them."""
    if end - start < 40:
        return
    for found in _AWS_SECRET.finditer(text, start, end):
        near = max(0, found.start() - _AWS_REACH), found.end() + _AWS_REACH
        if is_mixed(found[0]) and _NEAR_AWS_SECRET.search(text, *near) and is_random(found[0]):
            yield found.span()


@cache
def _prefixes() -> re.Pattern[str]:
    longest_first = sorted(_BODIES, key=len, reverse=True)
    return re.compile("|".join(re.escape(prefix).replace("_", "__?") for prefix in longest_first))


@cache
def _body(prefix: str) -> re.Pattern[str]:
    return re.compile(_BODIES[prefix])
