"""Sending notes to the server in batches, and pruning the imports whose file is gone."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import msgspec

from mimir.agents.client.api import Client
from mimir.agents.files.discovery import UNTRACKED, Source, read_note
from mimir.agents.git.checkout import Checkout
from mimir.agents.git.citations import is_missing, not_fetched
from mimir.contract.arguments import File
from mimir.contract.errors import TooLarge
from mimir.contract.files import is_export, parse_file
from mimir.contract.limits import BODY_BYTES, INGEST_FILES, check_size
from mimir.contract.paths import path_of_file
from mimir.contract.results import Memory, Redacted, Skipped
from mimir.errors import MimirError

_BATCH_BYTES = 2 * BODY_BYTES


class Outcome(msgspec.Struct):
    written: int = 0
    unchanged: int = 0
    skipped: list[Skipped] = []
    redacted: list[Redacted] = []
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
        self._held: dict[str, str] = {}
        left_out = {source.base / name: (name, reason) for source, name, reason in found if reason}
        for name, reason in (entry for file, entry in left_out.items() if file not in self._notes):
            if reason == UNTRACKED:
                self._skip(name, "git does not track it. To share it, name it or its folder, or add --untracked.")
            else:
                self.outcome.left_out.append(_entry(name, reason))

    def yield_to(self, own: Checkout, client: Client) -> None:
        """Keeps a file from elsewhere, such as a vault's README.md, off the path of one imported from the checkout."""
        if any(source.cite_prefix for source in self._sources):
            imports = self._imports(client)
            self._held = {
                path: name for path, name in self._from(imports, "").items() if not is_missing(own.root / name)
            }

    def files(self) -> Iterator[File]:
        """Reads them one at a time. A file that cannot be sent goes into the outcome with its reason."""
        for file, (source, name) in self._notes.items():
            try:
                cited = None if "\\" in name else source.cite_prefix + name  # a citation reads \ as /
                note = File(name, read_note(file, self._encoding), cited)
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
            elif source.cite_prefix and memory.path in self._held and not is_export(note.body):
                holder = f"This checkout's {self._held[memory.path]}"
                self._skip(name, f"{holder} has the same path, {memory.path}. Add --prefix, or --overwrite.")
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
        """Unedited imports from these sources whose file is gone, and whose path no other file has taken."""
        imports = [memory for memory in self._imports(client) if memory.path not in self.names_by_path]
        orphans: set[str] = set()
        for source in self._sources:
            names = self._from(imports, source.cite_prefix)
            inside = (name for name in names.values() if (source.base / name).is_relative_to(source.path))
            gone = {name for name in inside if is_missing(source.base / name)}
            if source.checkout:
                gone -= not_fetched(source.checkout, gone)
            orphans |= {path for path, name in names.items() if name in gone}
        return sorted(orphans)

    def prune(self, client: Client) -> None:
        paths = self.orphans(client)
        for start in range(0, len(paths), INGEST_FILES):
            self.outcome.pruned += client.prune(paths[start : start + INGEST_FILES])

    def _imports(self, client: Client) -> list[Memory]:
        return [memory for memory in client.memories(self._prefix or None) if memory.imported]

    def _from(self, imports: list[Memory], cite_prefix: str) -> dict[str, str]:
        """The name of the file behind each path, for the imports from one place."""
        names = {}
        for memory in imports:
            for cite in memory.cites:
                name = cite.file.removeprefix(cite_prefix)
                with suppress(MimirError):
                    if cite.file.startswith(cite_prefix) and path_of_file(name, self._prefix) == memory.path:
                        names[memory.path] = name
        return names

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
        self.outcome.unchanged += result.unchanged
        self.outcome.skipped += result.skipped
        self.outcome.redacted += result.redacted

    def _skip(self, name: str, reason: str) -> None:
        self.outcome.skipped.append(_entry(name, reason))


def _entry(name: str, reason: str) -> Skipped:
    return Skipped(path=os.fsencode(name).decode(errors="replace"), reason=reason)
