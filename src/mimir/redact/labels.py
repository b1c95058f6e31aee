"""Secrets that a label gives away: assignments, headers, options, connection strings, sentences and tables."""

import re
from collections.abc import Iterator

from mimir.redact import rules
from mimir.redact.judging import is_mixed, is_random, is_secret, is_stand_in
from mimir.redact.rules import Strength
from mimir.redact.tokens import Span


def _any_of(words: str) -> str:
    return "|".join(words.split())


_WORDS = _any_of(f"{rules.PASSWORD_WORDS} {rules.TOKEN_WORDS} {rules.KEY_WORD}")
_LABEL = re.compile(rf"({_WORDS})s?(?:[_.-]{{0,2}}(?:{_any_of(rules.SUFFIXES)}|v?[0-9]{{1,2}})){{0,2}}(?![a-z0-9_-])")
_PASSWORD_WORDS = set(rules.PASSWORD_WORDS.split())
_SHORT_WORDS = ("pass", "pw", "pat", "sig", "auth", "salt")  # these also end other words: bypass, compat
_JOINED = tuple(rules.JOINED.split())
_SECRET_KEY = re.compile(rf"(?:{_any_of(rules.SECRET_KEYS)})[ _.-]{{0,2}}\Z")
_NOT_SECRET = re.compile(rf"(?:{_any_of(rules.NOT_SECRET)})[ _.-]{{0,2}}\Z")
_LOOK_BACK = 16

_SEPARATOR = re.compile(
    r"""(?:\\?["'`\]]|\*\*){0,3}+(?:
        (?P<assigns>
            [ \t]*+:[ ]?(?:&?str|string)[ ]=                    # a typed variable
          | \s{1,40}+value(?:=|:) | ,\s{0,40}+"value":          # a name and a value, in XML, YAML or JSON
          | [ \t]{0,40}+(?:=>|::|:-(?=[^\s}]{1,200}+\})|[:?]?=(?!=)|[:：]|[ ]?[是は为])
          | </key>\s{0,40}+<string>                             # a property list
          | >(?=[^<>\s]{1,4000}+</) | %3d                        # an element, or an escaped query
          | (?P<argument>(?<=["']),|\()(?=[ ]?["'])
        )
      | (?P<says>(?:[ ](?:for|of|on|in|to|with|from|at|used|that|we|für|de|du|para|от|для)
                (?:[ ][\w.@'-]{1,30}+){1,4}?|[ ]\([^()\n]{1,40}+\))?
            (?:(?:[ ]is|[ ]was|[ ]has[ ]been)?[ ](?:set|changed|reset|rotated)[ ]to\b
              | [ ](?:is|was)(?:[ ]now)?\b:? | :)
          | [ ]to\b | [ \t]*+\| | [ ](?:[-–—→]|->)(?=[ ])
        )
      | (?=[ \t])
    )
    (?:\*\*)?(?P<gap>[ \t]{0,40}+(?:\s{1,4}+```\w{0,9}+\s{1,40}+|(?:[>|]-?)?\r?\n[ \t]{1,40}+)?)(?:\*\*)?
    (?:[bru]?(?P<quote>\\?["'`“‘]))?
    (?:(?P<scheme>bearer|basic|token|bot|apikey|api-key|key|ssws|splunk)[ ]|base64:)?""",
    re.VERBOSE,
)
_QUOTED = re.compile(r"""(?:(?!\\["'nr])[^\s"'`”’])++""")
# It stops at the next field of a query, a connection string or a log line.
_BARE = re.compile(
    r"""(?:(?![;,&][\w.-]{2,40}+=|[;,]\w{1,20}+[ ]\w{1,20}+=|&amp;|</|<br|\\["'nrt])[!#-&(-_a-~À-ɏ])++"""
)
_QUERY_VALUE = re.compile(r"[\w%.~+/=!*$@:-]++")
_CLOSERS = {")": "(", "]": "[", "}": "{", ">": "<"}
_MOST_NESTED = 2
_SHORTEST = 6

# A word of its own, soon after a label, with nothing between them that calls it an id or a hash.
_NEARBY = re.compile(
    r"""(?:(?!(?i:\bids?\b|id["':=]|name|hash|finger|sha|public|commit|version|request|\. ))[^\n]){0,60}?"""
    r"""[ \t"'`(]([A-Za-z0-9][\w+/!#%*^-]{11,200}+={0,2}+)(?![\w(@]|[.:]\w)"""
)
_PLAINLY_GENERATED = 9.0
_SHORTEST_NEARBY: dict[Strength | None, int] = {"password": 12, "token": 20}

_SQL_PASSWORD = re.compile(r"identified (?:with \w{1,40} )?by ['\"]([^\s'\"]{4,200}+)")
_TABLE = re.compile(r"^(\|.*+)\n[|: -]{3,}+\r?\n((?:\|.*+\n?)++)", re.MULTILINE)
_CELL = re.compile(r"\|[ `]*+([^|`\s]*+)([^|]*+)")


def labelled(text: str) -> Iterator[Span]:
    lower = text.replace("İ", "I").lower()  # the one letter whose lower case is longer
    read_to = nested = 0
    labels = list(_LABEL.finditer(lower))
    for label in labels:
        # A label inside a value may start a secret of its own, but a chain of labels is not read again and again.
        nested = nested + 1 if label.start() < read_to else 0
        separator = _SEPARATOR.match(lower, label.end()) if nested <= _MOST_NESTED else None
        if not separator or not (strength := _strength(text, lower, label)):
            continue
        in_query = label.start() > 0 and _is_in_query(lower, label.start()) and lower[label.end()] == "="
        found = (_QUOTED if separator["quote"] else _QUERY_VALUE if in_query else _BARE).match(text, separator.end())
        if not found or found.end() - found.start() < _SHORTEST:
            continue
        read_to = max(read_to, found.end())
        value = found[0] if separator["quote"] else _trimmed(found[0])
        if _holds_secret(text, label, separator, value, "token" if in_query and strength == "key" else strength):
            yield found.start(), found.start() + len(value)
    yield from _near_labels(text, lower, labels)
    for found in _SQL_PASSWORD.finditer(lower):
        if is_secret(text[slice(*found.span(1))], "password"):
            yield found.span(1)
    if "|\n|" in text or "|\r\n|" in text:
        yield from _table_columns(text, lower)


def _strength(text: str, lower: str, label: re.Match[str]) -> Strength | None:
    word, start = label[1], label.start()
    before = text[start - 1 : start] if start else ""
    is_hump = before.islower() and text[start].isupper()
    if word in _SHORT_WORDS and before.isalpha() and not is_hump and not lower.endswith(_JOINED, 0, start):
        return None
    if word == "signature" and not _is_in_query(lower, start):
        return None  # only a signed URL's grants anything
    if word in _PASSWORD_WORDS:
        return "password"
    window = max(0, start - _LOOK_BACK), start
    if word == "key" and _SECRET_KEY.search(lower, *window):
        return "token"
    if word in ("key", "token") and _NOT_SECRET.search(lower, *window):
        return None
    return "token" if word != "key" or text.startswith("_KEY", start - 1) else "key"


def _holds_secret(text: str, label: re.Match[str], separator: re.Match[str], value: str, strength: Strength) -> bool:
    if separator["scheme"] == "basic":
        return bool(re.fullmatch(r"[A-Za-z0-9+/]{8,}={0,2}", value)) and is_random(value)
    if label[1].startswith("cred") and re.match(r"[\w.@-]+:", value):
        return False  # a user's name comes first, and another rule finds the password
    is_quoted = bool(separator["quote"])
    name = text[max(0, label.start() - 1) : label.end()]
    is_tight = separator[0] == "="
    # A sentence names no variable such as BlueHorse42.
    is_said = bool(separator["says"] and re.fullmatch("[A-Z][A-Za-z]++[0-9]{2,4}", value))
    is_literal = is_quoted or is_said or (is_tight and name[1:].isupper())
    if "\n" in separator["gap"] and (":" in value or "=" in value.rstrip("=")):
        return False  # the next field
    before = text[max(0, label.start() - 40) : label.start()]
    if separator["argument"] == "," and not re.search(r"""\(\s*+["'][\w.-]*+\Z""", before):
        return False  # two items of a list
    if separator[0] == ":" and re.search(r"(?:[0-9]:|://[\w.-]*+)\Z", before):
        return False  # part of an AWS resource name, or a URL's user
    if separator[0] == ":" and re.search(r"\w/[\w.-]*+\Z", before) and re.fullmatch("[0-9a-f]{12,}", value):
        return False  # an image's tag
    if (field := re.match(r"([a-z_]++)[=:][^=]", value)) and _LABEL.search(field[1]):
        return False  # as in `Authorization: Token token=…`, where the second label has the secret
    if separator["assigns"] and "\n" not in separator["gap"]:
        # In an environment file, a password may be plain words.
        is_phrase = strength == "password" and is_tight and name[1:].isupper() and re.fullmatch("[a-z-]{12,}", value)
        return not is_stand_in(value) if is_phrase else is_secret(value, strength, is_literal=is_literal)
    if name.strip() in _SHORT_WORDS and not separator["says"]:
        return False  # as in "we pass it on"
    is_announced = separator["says"] or is_quoted or name[0] == "-"
    if strength == "password" and is_announced and (len(label[1]) > 4 or not label[1].isascii()):
        return is_secret(value, strength, is_literal=is_literal)
    if strength == "password" and len(label[1]) > 4 and re.fullmatch(r"[A-Za-z]{3,}+[0-9]{2,4}+[!#$%*@]", value):
        return not is_stand_in(value[:-1])  # a word, a number and a symbol, as password rules ask
    # With no more than a space between them, the value has to speak for itself.
    is_plain = re.fullmatch(r"[\w+/=.~:-]{16,}" if strength != "password" else r"\S{10,}", value)
    is_commit = (
        not name[1:].isupper() and separator["says"] and re.fullmatch("[0-9a-f]{40}", value) and " in " in separator[0]
    )
    return bool(is_plain and not is_commit) and is_random(value) and is_secret(value, strength, is_literal=is_literal)


def _near_labels(text: str, lower: str, labels: list[re.Match[str]]) -> Iterator[Span]:
    """Finds a long generated string in a sentence or a command that speaks of a secret, however it is worded."""
    read_to = 0
    for label in labels:
        if label.start() >= read_to and (strength := _strength(text, lower, label)) in _SHORTEST_NEARBY:
            read_to = label.end() + _LOOK_BACK
            found = _NEARBY.match(text, label.end())
            if not found or len(value := found[1]) < _SHORTEST_NEARBY[strength]:
                continue
            if is_mixed(value) and is_random(value, _PLAINLY_GENERATED) and not is_stand_in(value):
                yield found.span(1)


def _is_in_query(lower: str, start: int) -> bool:
    return re.search(r"[?&][\w.-]*+\Z", lower[max(0, start - 30) : start]) is not None


def _trimmed(value: str) -> str:
    """Leaves out the punctuation of the sentence or the code around a value."""
    value = value.rstrip(".,;:|\\").removesuffix("**")
    for _ in range(3):
        if value[-1:] in _CLOSERS and value.count(value[-1]) > value.count(_CLOSERS[value[-1]]):
            value = value[:-1].rstrip(".,;")
    return value


def _table_columns(text: str, lower: str) -> Iterator[Span]:
    """Finds the secrets under a heading such as "Password" in a Markdown table."""
    for table in _TABLE.finditer(lower):
        strengths: dict[int, Strength | None] = {}
        for column, cell in enumerate(_CELL.finditer(lower, *table.span(1))):
            for label in _LABEL.finditer(lower, cell.start(), cell.start() + len(cell[0].rstrip("*` \r"))):
                strengths[column] = _strength(text, lower, label) if label.end() == label.endpos else None
        for row in re.compile(".+").finditer(text, *table.span(2)) if strengths else ():
            for column, cell in enumerate(_CELL.finditer(text, *row.span())):
                if (strength := strengths.get(column)) and not cell[2].strip("` ") and is_secret(cell[1], strength):
                    yield cell.span(1)
