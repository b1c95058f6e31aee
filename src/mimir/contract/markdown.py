"""A title and a summary from a memory's text, with no language model."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import takewhile
from urllib.parse import unquote

from mimir.contract.frontmatter import text_of
from mimir.contract.limits import SUMMARY_CHARS, TITLE_CHARS
from mimir.contract.markup import LINE_CHARS, Line, Outline, outline, plain

_SHORT_TITLE = 80
_SHORT_SUMMARY = 240
_SENTENCE_END = re.compile(r"[.!?](?=\s)|[。！？]")
_SLUG = re.compile(r"[a-z0-9_.-]*")
_DAY = re.compile(r"\d{4}[-_]\d\d[-_]\d\d")
_STOCK_NAME = re.compile(r"(?:readme|_?index|agents|claude|gemini|skill|untitled)(?:[-_. ][\w-]{1,5})?", re.IGNORECASE)
_WIKI_NOTE = re.compile(r"\[\[[^\s\[\]][^\[\]\n]*+\]\]|^[ \t]*+[\w-]++:: |\A\s*+- ", re.MULTILINE)

_STATUS_LINE = re.compile(r"^[ \t*_|>-]*+status[*_ ]*+[:|][*_ :]*+([^|\n]++)", re.IGNORECASE | re.MULTILINE)
_STATUS = re.compile(
    r"\W*+(?:\w++ )?(?:(?P<holds>accepted|approved|adopted|decided|implemented|amended)"
    r"|proposed|draft|pending|rejected|deprecated|super[sc]eded|withdrawn|obsolete)\b",
    re.IGNORECASE,
)
_REPLACED = re.compile(r"(?:super[sc]eded|replaced) by", re.IGNORECASE)
_DECISION = re.compile(r"(?:\d\.? )?(?:the )?decision(?: outcome)?:?", re.IGNORECASE)
_MAY_DECIDE = re.compile(r"ecision(?: [Oo]utcome)?:?[ \t]*+\r?\n|DECISION")
_CONTEXT = re.compile(r"(?:\d\.? )?context\b.*", re.IGNORECASE)
_STATUS_HEADING = re.compile(r"(?:\d\.? )?status:?", re.IGNORECASE)


def describe(body: str, path: str, file: str | None = None) -> tuple[str, str]:
    """Gives a title and a summary: from the front matter, else the first heading and sentences, else the path.

    `file` is the name of the file that the text came from, which Obsidian and Logseq show as a note's title.
    """
    note = outline(body, path)
    title = _given_title(note) or (_file_title(note, file) if file else _first_heading(note.lines))
    has_heading = any(line.level for line in note.lines)
    summary = text_of(note.fields, "summary") or text_of(note.fields, "description")
    if status := _status(note):
        said = _section(note.lines, _DECISION) or _section(note.lines, _CONTEXT)
        summary = f"{status[0].upper()}{status[1:]}. {summary or _opening(said)}".strip()
        # A list of titles must not pass a rejected or replaced decision off as the current one.
        if title and (found := _STATUS.match(status)) and (not found["holds"] or _REPLACED.search(status)):
            title = f"{shorten(title, TITLE_CHARS - 30)} ({'superseded' if found['holds'] else found[0].lower()})"
    summary = summary or _opening(_section(note.lines, _DECISION) if _section(note.lines, _CONTEXT) else ())
    summary = summary or _opening(note.lines) or ("" if has_heading else _sentences(one_line(note.source[:LINE_CHARS])))
    title = title or _first_sentence(next((line.text for line in note.lines), ""))
    return shorten(title or path.rpartition("/")[2], TITLE_CHARS), shorten(summary, SUMMARY_CHARS)


def is_decision_record(body: str, name: str) -> bool:
    """Tells whether a note has the sections of an architecture decision record."""
    if not _MAY_DECIDE.search(body):
        return False
    note = outline(body, name)
    return bool(_section(note.lines, _DECISION) and (_status(note) or _section(note.lines, _CONTEXT)))


def one_line(text: str) -> str:
    return " ".join(text.split())


def shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    space = text.rfind(" ", limit // 2, limit)
    return text[: space if space > 0 else limit - 1] + "…"


def _given_title(note: Outline) -> str:
    """Reads `title`, or the `name` that agents' memory files and skills have beside their `description`."""
    name = text_of(note.fields, "name") if "description" in note.fields else ""
    if name and _SLUG.fullmatch(name):
        name = note.lines[0].text if note.lines and note.lines[0].level == 1 else _in_words(name)
    return text_of(note.fields, "title") or name


def _file_title(note: Outline, file: str) -> str:
    """Chooses between a file's name and its headings. One further down names a section, not the note."""
    first = note.lines[0] if note.lines else Line("", 0)
    top_level = [line for line in note.lines if line.level == 1]
    name = file.replace("\\", "/").rpartition("/")[2]
    stem = unicodedata.normalize("NFC", name.rpartition(".")[0])
    if _STOCK_NAME.fullmatch(stem):
        return _first_heading(top_level or note.lines)
    is_outline = name.endswith(".org") and len(top_level) > 1
    if first.level == 1 and not is_outline:
        return first.text
    if _DAY.fullmatch(stem):
        return stem.replace("_", "-")
    if is_outline or not _SLUG.fullmatch(stem) or (not first.level and _WIKI_NOTE.search(note.source)):
        return one_line(unquote(stem).replace("___", "/").replace("\0", ""))  # as Logseq spells a page's name
    heading = first.text if first.level else _first_heading(top_level)
    return heading or (_in_words(stem) if "description" in note.fields else "")


def _in_words(slug: str) -> str:
    return re.sub("[-_]", " ", slug).strip().capitalize()


def _first_heading(lines: list[Line]) -> str:
    return next((line.text for line in lines if line.level), "")


def _status(note: Outline) -> str:
    """Finds the status of a decision record, in its front matter, a section or a line of its own."""
    if not any(line.level and (_DECISION.fullmatch(line.text) or _CONTEXT.match(line.text)) for line in note.lines):
        return ""
    section = [line.text for line in _section(note.lines, _STATUS_HEADING)]
    line = _STATUS_LINE.search(note.source, 0, LINE_CHARS)
    replaced = [text for text in section if _REPLACED.match(text)]
    for status in (text_of(note.fields, "status"), *replaced, *section[:1], line[1] if line else ""):
        if _STATUS.match(status):
            return shorten(plain(status[:LINE_CHARS]).strip("*_. "), _SHORT_TITLE)
    return ""


def _section(lines: list[Line], heading: re.Pattern[str]) -> list[Line]:
    start = next((index for index, line in enumerate(lines) if line.level and heading.fullmatch(line.text)), len(lines))
    return list(takewhile(lambda line: not 0 < line.level <= lines[start].level, lines[start + 1 :]))


def _opening(lines: Iterable[Line]) -> str:
    prose: list[str] = []
    length = 0
    for line in lines:
        if not line.level:
            prose.append(line.text)
            length += len(line.text)
            if length > _SHORT_SUMMARY:
                break
        elif prose and prose[-1][-1].isalnum():  # a section's last words, before the next one's first
            prose[-1] += "."
    return _sentences(" ".join(prose))


def _first_sentence(line: str) -> str:
    end = _SENTENCE_END.search(line, 20)
    return shorten(line[: end.end()] if end else line, _SHORT_TITLE)


def _sentences(prose: str) -> str:
    if len(prose) <= _SHORT_SUMMARY:
        return prose
    ends = [end.end() for end in _SENTENCE_END.finditer(prose, _SHORT_SUMMARY // 3, _SHORT_SUMMARY + 1)]
    return prose[: ends[-1]] if ends else shorten(prose, _SHORT_SUMMARY)
