"""What the editor holds, and how it takes in a change that someone else made meanwhile."""

import re
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from mimir.contract.arguments import Cite
from mimir.contract.markdown import describe
from mimir.contract.results import Memory
from mimir.server.web.forms import Fields


class Typed(Struct, kw_only=True):
    """The editor's fields, as a browser sends them back. An empty title or summary follows the body."""

    title: str = ""
    summary: str = ""
    body: str = ""
    kind: str = "note"
    pinned: bool = False
    cites: list[Cite] = []

    @classmethod
    def of(cls, memory: Memory) -> "Typed":
        body = memory.body or ""
        title, summary = describe(body, memory.path)
        return cls(
            title=memory.title if memory.title != title or not body.strip() else "",
            summary=memory.summary or "" if memory.summary != summary else "",
            body=_with_line_feeds(body),
            kind=memory.kind,
            pinned=memory.pinned,
            cites=[_as_shown(cite) for cite in memory.cites],
        )

    @classmethod
    def sent_in(cls, form: Fields) -> "Typed":
        pairs = zip(form.getlist("file"), form.getlist("quote"), strict=False)
        return cls(
            **{name: form.text(name) for name in ("title", "summary", "kind")},
            body=form.get("body", ""),
            pinned="pinned" in form,
            cites=[Cite(file, quote or None) for file, quote in pairs if file.strip() or quote.strip()],
        )

    def touched(self, shown: Memory) -> dict[str, Any]:
        """The fields that the person has changed since the editor showed that version."""
        start = Typed.of(shown)
        return {name: mine for name in self.__struct_fields__ if (mine := getattr(self, name)) != getattr(start, name)}

    def rebased(self, shown: Memory, theirs: Memory) -> "Typed":
        """Their version with the person's changes laid over it. Citations are added and dropped one by one."""
        before, newer = Typed.of(shown).cites, Typed.of(theirs)
        kept = [cite for cite in newer.cites if cite in self.cites or cite not in before]
        added = [cite for cite in self.cites if cite not in before and cite not in kept]
        return replace(newer, **self.touched(shown) | {"cites": kept + added})

    def cites_as_stored(self, *memories: Memory) -> list[Cite]:
        """A browser changes the line endings of a quote, which is no edit."""
        stored = {_as_shown(cite): cite for memory in memories for cite in memory.cites}
        return [stored.get(cite, cite) for cite in self.cites]


def _as_shown(cite: Cite) -> Cite:
    return Cite("".join(cite.file.splitlines()), _with_line_feeds(cite.quote or "") or None)


def _with_line_feeds(text: str) -> str:
    return re.sub("\r\n?", "\n", text)
