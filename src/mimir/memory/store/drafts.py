"""From what a caller sent to what may be stored: checked, masked and described, before any lock is taken."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from mimir import redact
from mimir.contract import limits
from mimir.contract.arguments import Cite, Evidence, Kind
from mimir.contract.errors import InvalidParams, InvalidPath
from mimir.contract.limits import check_size
from mimir.contract.markdown import describe, one_line
from mimir.contract.paths import normalize_path, normalize_prefix
from mimir.memory.store.records import Content, StoredMemory, plain_path

_HASH_CHARS = 32
_OPTIONS = [name for name in Content.__struct_fields__ if name not in ("title", "summary", "body", "cites")]


class Draft(Struct, kw_only=True):
    """What a caller wants stored. An optional field that is None keeps what the memory has."""

    path: str
    title: str
    summary: str
    body: str
    redacted: list[int] = []
    kind: Kind | None = None
    pinned: bool | None = None
    cites: list[Cite] | None = None

    def over(self, existing: StoredMemory | None) -> StoredMemory:
        """The version that this makes of what is stored at its path."""
        kept = existing if existing and existing.state in ("live", "superseded") else StoredMemory("", "", "")
        given = {name: getattr(self, name) for name in Content.__struct_fields__}
        content = {name: getattr(kept, name) if value is None else value for name, value in given.items()}
        memory = StoredMemory(**content, path=plain_path(self.path))
        if (kept.title, kept.summary, kept.body) == (self.title, self.summary, self.body):
            # A new pin or kind makes the text neither someone else's, nor newer, nor true again.
            memory.imported, memory.source, memory.source_hash = kept.imported, kept.source, kept.source_hash
            memory.stale = kept.stale if kept.cites == memory.cites else None
            if kept.is_live:
                memory.author, memory.updated_at = kept.author, kept.updated_at
                memory.commit, memory.branch = kept.commit, kept.branch
        return memory


def clean_path(raw: str) -> str:
    return normalize_path(clean_prefix(raw))


def clean_prefix(raw: str | None) -> str:
    if not raw:
        return ""
    # Normalising changes letter case, which can hide a secret's form or bring one out.
    path = normalize_prefix(checked_name(raw))
    return path if path == raw else checked_name(path)


def checked_name(raw: str) -> str:
    """A secret in a path is refused: masking it could give two memories one path."""
    if len(raw) > 4 * limits.PATH_CHARS:
        check_size("The path", len(raw), limits.PATH_CHARS)
    if _masked(raw) != raw:
        raise InvalidPath("The path holds what looks like a secret. Choose another path.")
    return raw


def draft(
    path: str,
    body: str,
    title: str | None,
    summary: str | None,
    *,
    cites: Sequence[Cite] | None,
    options: object,
    file: str | None = None,
) -> Draft:
    """Checks, masks and describes a text. Fields that need no cleaning are copied by name from `options`."""
    check_size("The body", len(body.encode()), limits.BODY_BYTES, "bytes")
    check_size("The title", len(title or ""), limits.TITLE_CHARS)
    check_size("The summary", len(summary or ""), limits.SUMMARY_CHARS)
    check_size("`cites`", len(cites or ()), limits.CITES, "entries")
    for name, text in (("body", body), ("title", title), ("summary", summary)):
        _require_text(name, text)
    if not (body.strip() or title or summary):
        raise InvalidParams("The body is empty. Write the note itself there.")

    stored_path = clean_path(path)
    body, lines = redact.scan(body)
    given = (
        title or "",
        summary or "",
        *(text for cite in cites or () for text in (cite.file, cite.quote or "")),
    )
    if any(text and _masked(text) != text for text in given):
        lines = [0, *lines]
    title, summary = (one_line(_masked(text)) for text in given[:2])
    if not title or not summary:
        # Stripping markup can join up a secret that the body held in pieces.
        derived_title, derived_summary = describe(body, stored_path, file)
        title, summary = title or _masked(derived_title), summary or _masked(derived_summary)
    return Draft(
        path=stored_path,
        title=title,
        summary=summary,
        body=body,
        cites=None if cites is None else list(dict.fromkeys(map(_clean_cite, cites))),
        redacted=lines,
        **{name: getattr(options, name, None) for name in _OPTIONS},
    )


def clean_file(raw: str) -> str:
    check_size("A cited file's name", len(raw), 2 * limits.PATH_CHARS)
    _require_text("cited file", raw)
    name = _masked(raw).replace("\\", "/")
    segments = [segment for segment in name.split("/") if segment not in ("", ".")]
    if not segments or ".." in segments or name.startswith("/") or name[1:3] == ":/":
        raise InvalidParams("A cited file is named from the repository's root, as in src/config.py, with no '..'.")
    return "/".join(segments)


def clean_evidence(evidence: Evidence) -> Evidence:
    """Checks its citations as a memory's are checked, and keeps their hashes."""

    def cleaned(cites: list[Cite]) -> list[Cite]:
        kept = [cite for cite in cites if _masked(cite.quote or "") == (cite.quote or "")]
        return [replace(_clean_cite(cite), hash=cite.hash and cite.hash[:_HASH_CHARS]) for cite in kept]

    return Evidence(cleaned(evidence.present), cleaned(evidence.absent))


def _clean_cite(cite: Cite) -> Cite:
    quote = cite.quote or ""
    check_size("A quote", len(quote), limits.QUOTE_CHARS)
    _require_text("quote", quote)
    # A masked quote would never match its file, so a quote with a secret in it is dropped.
    return Cite(clean_file(cite.file), quote if quote.strip() and _masked(quote) == quote else None)


def _masked(text: str) -> str:
    return redact.scan(text)[0]


def _require_text(name: str, text: str | None) -> None:
    if text and "\0" in text:
        raise InvalidParams(f"The {name} holds a NUL character, so it is binary or UTF-16. Send it as text.")
