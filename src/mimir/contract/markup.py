"""The opening of a note as fields and plain lines, from Markdown, Logseq, reStructuredText, AsciiDoc or Org."""

import html
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from mimir.contract import frontmatter

_SCANNED_CHARS = 16_000
_OPENING_LINES = 20
LINE_CHARS = 1000
_UNDERLINED_CHARS = 80

_ODD_SPACE = re.compile(r"[\xa0\u2000-\u200a\u202f\u3000]")
_HEADING = re.compile(r"(?: {0,3}|(\s*+- ++))(#{1,6})[ \t]++(.*?)(?: #+)?$")
_RULE = re.compile(r"([-=~^*_#+])\1{2,}+")
# A longer bare run of tildes underlines a reStructuredText heading.
_FENCE = re.compile(r"`{3,}+(?!.*`)|~~~$|~{3,}+(?=\w)|\$\$$")
_MAIL_HEADERS = re.compile(r"(?:[A-Z][\w-]*+:.*+\n(?:[ \t]++\S.*+\n)*+){3,}+")
_DIRECTIVE = re.compile(r"^\.\.(?: .*+)?\n(?:[ \t].*+\n|\n)*+", re.MULTILINE)
# Comments in HTML and in Obsidian, and a terminal's colour codes.
_UNSEEN = re.compile(r"<!--.*?(?:-->|\Z)|(?<!\S)%%[^%]*+%%|\x1b\[[0-9;]*+m", re.DOTALL)
_DRAWER = re.compile(r"^[ \t]*+:(?:PROPERTIES|LOGBOOK):.*+\n(?:[ \t]*+(?::|CLOCK|[*-] State).*+\n?)*+", re.M | re.I)
_PROPERTY = re.compile(r"(?:- )?([\w.-]++)::(?: ++(.*)|$)")
_NOT_PROSE = re.compile(
    r"\||\.\.(?: |$)|:[\w !-]++:(?: |$)|\[[^\]]++\]: |(?:> *+)?\[!\w++\][+-]?$|Date: \d|[*+-] \[[^\]]*+\]\(#"
    r"|(?:- )?(?:#[^\W\d][\w/-]*+ *+)++$|(?:- )?\{\{.*\}\}$|-$|(?:SCHEDULED|DEADLINE|CLOSED): |#\+"
    r"|import .* from ['\"]|:::|\[TOC\]$"
)
_MARKER = re.compile(r"^(?:>\s*+)*+(?:\[!\w++\][+-]? *+)?(?:[*+-] ++(?:\[[ x]\] ++)?|\d++\. ++)?")
_ENTITY = re.compile(r"&(?:\w{2,8}|#\d{2,5});")
_IMAGE = re.compile(r"!\[\[[^\[\]]*+\]\]|!\[[^\[\]]*+\](?:\((?:[^()]|\([^()]*+\))*+\)|\[[^\[\]]*+\])")
_LINK = re.compile(r"(?<![A-Za-z0-9_])\[([^\[\]]*+)\]\([^()]*+\)|\[\[(?:[^\[\]|]*+\|)?([^\[\]]++)\]\]")
_BLOCK_ID = re.compile(r"\(\([0-9a-f-]{36}\)\)| \^[a-z0-9]{6}$| \{#[\w-]++\}$")
_TAG = re.compile(
    r"(?<!`)</?(?:a|b|br|center|details|div|em|h[1-6]|i|img|p|picture|span|strong|summary)(?:\s[^<>]*+|/)?>"
)
_HTML_TITLE = re.compile(r"<h1[ >]")
_BOLD = re.compile(r"(?<![\w/*])\*\*(\w[^*]*+)\*\*")

# Each of these is rewritten as Markdown, one pattern after another.
_ORG = (
    (r"(?im)^[ \t]*+#\+(?:begin|end)_(?:src|example|comment|export).*", "```"),
    (r"(?m)^#(?: .*)?$|^[ \t]*+- \[\[[#*].*\]\]$", ""),  # comments, and a table of contents
    (r"(?m)^(\*++ .*?) :[\w@:]++$", r"\1"),
    (r"(?m)^\* ", "# "),
    (r"(?m)^\*{2,}+ ", "## "),
    (r"\[\[[^\[\]]++\]\[([^\[\]]++)\]\]", r"\1"),
    (r"(?<![^\s(])([=~])([^\s=~][^\n=~]*+)\1(?!\w)", r"`\2`"),
    (r"(?<![^\s(])\*(\w[^\n*]*+)\*(?!\w)", r"\1"),
)
_ASCIIDOC = (
    # The older, underlined headings, which would otherwise open a block.
    (r"\A\s*+(\w.*+)\n={4,}+\n", r"= \1\n\n"),
    (r"(?m)(?<=\n\n)(\w[\w ]{1,4})\n-{4}$", r"== \1"),
    (r"(?m)^\.{1,5} |^\+$", ""),  # a list's markers
    (r"(?m)^(?:-{4}|\.{4}|/{4}|\+{4}|\|===)$", "```"),
    (r"(?m)^(?://.*|\[.*\]|\.\w.*|\w++::\S*\[.*\]|={4,})$", ""),
    (r"(?m)\A\s*+(= .*+)(?:\n(?!:).{1,100}(?<![.!?])$){1,2}", r"\1"),  # the author and revision lines
    (r"(?m)^= ", "# "),
    (r"(?m)^={2,6} ", "## "),
    (r"(?<!\S)(?:https?|link|xref):[^\s\[]++\[([^\[\]]++)\]", r"\1"),
    (r"(?<![^\s(])\*(\w[^\n*]*+)\*(?!\w)", r"\1"),
)
_IS_ORG = re.compile(r"\s*+(?:#\+\w++:|:PROPERTIES:)", re.IGNORECASE)
_ORG_KEYWORD = re.compile(r"^#\+(\w++):(.*)", re.MULTILINE)
_ASCIIDOC_ATTRIBUTE = re.compile(r"^:([\w-]++): (.*)", re.MULTILINE)


class Line(NamedTuple):
    text: str
    level: int  # of a heading; 0 for prose


class Outline(NamedTuple):
    fields: dict[str, Any]
    lines: list[Line]
    source: str  # what the lines were read from


def outline(body: str, name: str) -> Outline:
    """Reads a note's fields, headings and prose. Its name helps to tell the markup."""
    fields, text = frontmatter.split_all(body)
    text = text[:_SCANNED_CHARS].removeprefix("\ufeff").replace("\r\n", "\n")
    text = _DRAWER.sub("", _ODD_SPACE.sub(" ", text))
    pairs: list[tuple[str, str]] = []
    name = name.lower()
    if name.endswith(".org") or _IS_ORG.match(text):
        text = _rewritten(text, _ORG)
        pairs = _ORG_KEYWORD.findall(text)
    elif name.endswith((".adoc", ".asciidoc", ".asc")) or text.startswith("= "):
        pairs = _ASCIIDOC_ATTRIBUTE.findall(text)
        values = {name: value for name, value in pairs if len(value) <= _UNDERLINED_CHARS}
        text = re.sub(r"\{([\w-]++)\}", lambda used: values.get(used[1], used[0]), text)
        text = _rewritten(text[:_SCANNED_CHARS], _ASCIIDOC)
    elif (headers := _MAIL_HEADERS.match(text)) and "\nTitle: " in f"\n{headers[0]}":  # as in a PEP
        pairs, text = re.findall(r"(?m)^(Title): (.*)", headers[0]), text[headers.end() :]
    text = _DIRECTIVE.sub("", _UNSEEN.sub("", text))
    for line in text.lstrip().split("\n"):  # Logseq's page properties
        if not (found := _PROPERTY.match(line.strip())):
            break
        pairs.append((found[1], found[2] or ""))
    inline = {key.lower(): plain(value[:LINE_CHARS]) for key, value in reversed(pairs)}
    # The opening is enough, except in a decision record, whose decision comes after its context.
    lines = islice(_lines(text), None if "decision" in text.lower() else _OPENING_LINES)
    return Outline(inline | fields, list(lines), text)


def plain(line: str) -> str:
    """Strips the links, images and emphasis from one line."""
    line = _LINK.sub(lambda link: link[1] or link[2] or "", _IMAGE.sub("", line))
    line = _BOLD.sub(r"\1", _TAG.sub("", _BLOCK_ID.sub("", line)))
    return " ".join((line if "`" in line else _ENTITY.sub(lambda entity: html.unescape(entity[0]), line)).split())


def _rewritten(text: str, rules: tuple[tuple[str, str], ...]) -> str:
    text = "\n".join(line[:LINE_CHARS].rstrip() for line in text.split("\n"))
    for pattern, replacement in rules:
        text = re.sub(pattern, replacement, text)
    return text


def _lines(text: str) -> Iterator[Line]:
    """Gives headings and lines of prose. Code, tables, badges, embeds, properties and directives are passed over."""
    lines = text.splitlines()
    fence = ""
    for raw, following in zip(lines, [*lines[1:], ""], strict=False):
        line = raw.strip()[:LINE_CHARS]
        if fence:
            fence = "" if line.startswith(fence) else fence
        elif opened := _FENCE.match(line.removeprefix("- ")):
            fence = opened[0]
        elif line and not (_RULE.fullmatch(line) or _NOT_PROSE.match(line) or _PROPERTY.match(line)):
            level = 1 if _HTML_TITLE.match(line) else 0
            if marked := _HEADING.match(raw[:LINE_CHARS].rstrip()):
                line, level = marked[3], len(marked[2]) + bool(marked[1])  # one in a bullet is never the page's own
            else:
                if _RULE.fullmatch(following.strip()) and len(line) <= _UNDERLINED_CHARS:
                    level = 2 if following.strip()[0] == "-" else 1
                line = _MARKER.sub("", line) if not level else line
            if words := plain(line):
                yield Line(words, level)
