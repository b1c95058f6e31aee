"""Applies an edit to a memory's text, and decides whether its title and summary still hold."""

import re
from difflib import get_close_matches

from mimir.access.audit import printable
from mimir.contract.arguments import Edit
from mimir.contract.errors import InvalidParams
from mimir.contract.markdown import describe
from mimir.memory.store.records import StoredMemory
from mimir.search import analysis

_WORD = re.compile(r"\w+(?:[.:]\d+)*")
_SENTENCE = re.compile(r"(?<=[.!?])\s+|\n")
_LIST_ITEM = re.compile(r"\s*(?:[-*+|]|\d+[.)])\s")
_MOST_LINES_COMPARED = 2000


def edited_body(memory: StoredMemory, edit: Edit) -> str:
    if (edit.find is None) != (edit.replace is None):
        raise InvalidParams('`find` and `replace` go together. To remove the text, send `replace` as "".')
    body = memory.body if edit.new_body is None else edit.new_body
    if edit.find is not None:
        body = _replaced(body, edit.find, edit.replace or "", memory.path)
    return _appended(body, edit.append) if edit.append else body


def has_own_summary(memory: StoredMemory) -> bool:
    return memory.summary != describe(memory.body, memory.path)[1]


def kept_labels(memory: StoredMemory, body: str) -> tuple[str | None, str | None]:
    """The title and summary that go with the new body. None where one is to be derived from it afresh."""
    if body == memory.body:
        return memory.title, memory.summary
    derived_title, derived_summary = describe(memory.body, memory.path)
    before, after = (set(_SENTENCE.split(text)) for text in (memory.body, body))
    changed = [sentence for sentence in before - after if sentence.strip()]
    removed = _terms(" ".join(changed)) - _terms(" ".join(after - before))
    summarised = _terms(memory.summary)
    # A summary in other words still gives way when the sentence that it rests on changes, as by an added "not".
    rests_on_it = any(2 * len(summarised & _terms(each)) >= min(len(summarised), 3) for each in changed)
    is_doubtful = bool(removed & summarised or rests_on_it or (changed and len(before) <= 3))
    return (
        None if memory.title == derived_title or (removed & _terms(memory.title)) - _terms(body) else memory.title,
        None if memory.summary == derived_summary or is_doubtful else memory.summary,
    )


def _replaced(body: str, find: str, replacement: str, path: str) -> str:
    if "\r\n" in body and find not in body:  # models and browsers send line feeds
        find, replacement = (re.sub("\r?\n", "\r\n", text) for text in (find, replacement))
    first = body.find(find)
    if first < 0:
        raise InvalidParams(f"`find` is not in {path}. {_near_miss(body, find)}", advice="memory_read gives the text.")
    if (second := body.find(find, first + 1)) >= 0:
        one, other = (body.count("\n", 0, position) + 1 for position in (first, second))
        lines = f"line {one}" if one == other else f"lines {one} and {other}"
        raise InvalidParams(
            f"`find` is in {path} {max(2, body.count(find)):,} times, first on {lines}. "
            "Add the text around the one that you mean."
        )
    return body[:first] + replacement + body[first + len(find) :]


def _near_miss(body: str, find: str) -> str:
    if " ".join(find.lower().split()) in " ".join(body.lower().split()):
        return "It differs only in white space or letter case, which must match exactly."
    wanted = max(find.splitlines(), key=len).strip()[:120]
    terms = _terms(wanted)
    lines = [line.strip()[:200] for line in body.splitlines()[:_MOST_LINES_COMPARED]]
    likely = sorted(lines, key=lambda line: -len(terms & _terms(line)))[:10]
    close = get_close_matches(wanted, likely, 1, 0.3)
    return f"The closest line is: {printable(close[0], 200)}" if close else "No line is close to it."


def _appended(body: str, addition: str) -> str:
    """Starts a new paragraph, or goes on with a list or table."""
    if not body.strip() or addition.startswith(("\n", "\r\n")):
        return body + addition
    last_line = body.rstrip().rpartition("\n")[2]
    breaks = 1 if _LIST_ITEM.match(last_line) and _LIST_ITEM.match(addition) else 2
    present = body[len(body.rstrip()) :].count("\n")
    return body + ("\r\n" if "\r\n" in body else "\n") * max(0, breaks - present) + addition


def _terms(text: str) -> set[str]:
    return {analysis.stem(word) for word in set(_WORD.findall(text.lower())) - analysis.STOP_WORDS if len(word) < 60}
