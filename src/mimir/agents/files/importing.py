"""Sending notes to the server in batches, and pruning the imports whose file is gone."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from mimir.agents.client.api import Client
from mimir.agents.files.discovery import UNTRACKED, Source, read_note
from mimir.agents.git.checkout import Checkout
from mimir.agents.git.citations import ignored_by_git, is_missing, legacy_hash, not_fetched
from mimir.agents.git.default_branch import DefaultBranch
from mimir.contract.arguments import Cite, File
from mimir.contract.errors import TooLarge
from mimir.contract.files import parse_file
from mimir.contract.limits import BODY_BYTES, INGEST_FILES, check_size
from mimir.contract.results import Memory, Redacted, Skipped
from mimir.errors import MimirError

_BATCH_BYTES = 2 * BODY_BYTES
_MAYBE_EMPTY_BYTES = 4096  # room for the block that `mimir connect` writes


class Outcome(msgspec.Struct):
    written: int = 0
    unchanged: int = 0
    skipped: list[Skipped] = []
    redacted: list[Redacted] = []
    unmerged: int = 0
    pruned: int = 0
    left_out: list[Skipped] = []  # what the folders hold besides notes


class Import:
    def __init__(self, sources: Sequence[Source], prefix: str, encoding: str | None, untracked: bool) -> None:
        self._sources, self._prefix, self._encoding = sources, prefix, encoding
        found = [(source, name, reason) for source in sources for name, reason in source.files(untracked)]
        self._notes = {source.base / name: (source, name) for source, name, reason in found if not reason}
        self.total = len(self._notes)
        self.names_by_path: dict[str, str] = {}
        self.outcome = Outcome()
        own = next((source.checkout for source in sources if not source.cite_prefix), None)
        default = DefaultBranch(own) if own else None
        self._default = default if default and not default.is_worked_on_alone else None
        self._unmerged = self._default.modified_files() if self._default else set()
        self._ignored: set[Path] = set()
        for checkout in {source.checkout.root: source.checkout for source in sources if source.checkout}.values():
            names = {name for source, name in self._notes.values() if source.base == checkout.root}
            self._ignored |= {checkout.root / name for name in ignored_by_git(checkout, names)}
        left_out = {source.base / name: (name, reason) for source, name, reason in found if reason}
        for name, reason in (entry for file, entry in left_out.items() if file not in self._notes):
            if reason == UNTRACKED:
                self._skip(name, "git does not track it. To share it, name it or its folder, or add --untracked.")
            else:
                self.outcome.left_out.append(_entry(name, reason))

    def files(self) -> Iterator[File]:
        """Reads them one at a time. A file that cannot be sent goes into the outcome with its reason."""
        for file, (source, name) in self._notes.items():
            try:
                cited = None if "\\" in name else source.cite_prefix + name  # a citation reads \ as /
                is_unmerged = not source.cite_prefix and name in self._unmerged
                note = File(name, read_note(file, self._encoding), cited, is_unmerged, file in self._ignored)
                note.hash = legacy_hash(file.read_bytes()) if self._encoding else None
                if not note.body.strip():
                    self._skip(name, "It holds no notes.")
                    continue
                memory = parse_file(note, self._prefix)
                check_size("The file", len(memory.body.encode()), BODY_BYTES, "bytes")
            except MimirError as error:
                self._skip(name, str(error))
                continue
            if memory.path in self.names_by_path:
                self._skip(name, f"{self.names_by_path[memory.path]} gives the same path, {memory.path}. Rename one.")
            else:
                self.names_by_path[memory.path] = name
                yield note

    def send(self, client: Client, overwrite: bool, advance: Callable[[int], object]) -> None:
        batch: list[File] = []
        size = 0
        for file in self.files():
            encoded = len(msgspec.json.encode(file))
            if batch and (len(batch) == INGEST_FILES or size + encoded > _BATCH_BYTES):
                self._send(client, batch, overwrite)
                advance(len(batch))
                batch, size = [], 0
            batch.append(file)
            size += encoded
        if batch:
            self._send(client, batch, overwrite)
        advance(self.total)

    def orphans(self, client: Client) -> list[str]:
        """The unedited imports from these sources whose file is gone, emptied, or now ignored by git."""
        named = defaultdict(set)
        for source in self._sources:
            named[source.cite_prefix, source.base].add(source.path)
        checkouts = {source.base: source.checkout for source in self._sources}
        imports = [memory for memory in client.memories(self._prefix or None) if memory.source]
        orphans = []
        for (cite_prefix, base), given in named.items():
            by_name = {
                name: memory
                for memory in imports
                if (name := _name_in(memory, cite_prefix))
                and not given.isdisjoint((base / name, *(base / name).parents))
            }
            withdrawn = _withdrawn(base, checkouts[base], by_name, self._encoding)
            still_there = self._default.files(withdrawn) if self._default and not cite_prefix else {}
            for name in withdrawn:
                if (still_there.get(name) or b"").strip():
                    self._skip(name, "It is not pruned, because the default branch still has it.")
                else:
                    orphans.append(by_name[name].path)
        return sorted(orphans)

    def prune(self, client: Client) -> None:
        paths = self.orphans(client)
        for start in range(0, len(paths), INGEST_FILES):
            self.outcome.pruned += client.prune(paths[start : start + INGEST_FILES])

    def _send(self, client: Client, batch: list[File], overwrite: bool) -> None:
        try:
            result = client.ingest(batch, path_prefix=self._prefix or None, overwrite=overwrite)
        except TooLarge as error:  # a proxy's limit may be lower than Mimir's
            if len(batch) == 1:
                self._skip(batch[0].path, str(error))
            else:
                self._send(client, batch[: len(batch) // 2], overwrite)
                self._send(client, batch[len(batch) // 2 :], overwrite)
            return
        self.outcome.written += result.written
        self.outcome.unmerged += result.unmerged
        self.outcome.unchanged += result.unchanged
        self.outcome.skipped += result.skipped
        self.outcome.redacted += result.redacted

    def _skip(self, name: str, reason: str) -> None:
        self.outcome.skipped.append(_entry(name, reason))


def _name_in(memory: Memory, cite_prefix: str) -> str | None:
    """The name of an import's file in one place, if it is from there. Only `mimir ingest` cites a source."""
    source = memory.source or ""
    is_from_there = source.startswith(cite_prefix) if cite_prefix else not source.startswith("outside:")
    return source.removeprefix(cite_prefix) if is_from_there and Cite(source) in memory.cites else None


def _withdrawn(base: Path, checkout: Checkout | None, imports: dict[str, Memory], encoding: str | None) -> set[str]:
    gone = {name for name in imports if is_missing(base / name)}
    emptied = {name for name in imports.keys() - gone if _is_empty(base / name, encoding)}
    if not checkout:
        return gone | emptied
    # A file that was named although git ignored it has no hash, and stays.
    watched = {name for name, memory in imports.items() if memory.source_hash} - gone
    return (gone - not_fetched(checkout, gone)) | emptied | ignored_by_git(checkout, watched)


def _is_empty(file: Path, encoding: str | None) -> bool:
    with suppress(OSError, MimirError):
        return file.stat().st_size <= _MAYBE_EMPTY_BYTES and not read_note(file, encoding).strip()
    return False


def _entry(name: str, reason: str) -> Skipped:
    return Skipped(path=os.fsencode(name).decode(errors="replace"), reason=reason)
