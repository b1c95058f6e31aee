"""Clients that write at random and keep a ledger of what was acknowledged, and the check of a database against it."""

import http.client
import random
import string
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import select

from mimir.access import roles
from mimir.access.caller import CONSOLE
from mimir.storage import tables
from tests.support.harness import ToolError, new_repo, wait_until

PATHS = 60  # for each writer
FILES_IN_INGEST = 12


class Memory(NamedTuple):
    state: str
    words: tuple[str, ...]  # one for each version, found nowhere else unless a restore repeats it


class Step(NamedTuple):
    tool: str
    arguments: dict
    changes: dict[str, Memory]


def new_word(dice=random):
    """Consonants only, so that no stemmer or splitter relates it to another."""
    return "".join(dice.choices("bcdfghjkmnpqrtvwxz", k=12))


def body_of(word):
    return f"The marker is {word}.\n\n" + "Some ordinary text about builds and caches. " * (
        string.ascii_lowercase.index(word[0])
    )


class Writer:
    """Works in a folder of its own, so that its ledger does not depend on the order of the others' calls."""

    def __init__(self, agent, name):
        self.agent, self.name = agent, name
        self.memories: dict[str, Memory] = {}
        self.done: list[tuple[str, str | None]] = []  # the tool and path of each audit row that is due
        self.in_doubt: Step | None = None  # sent, and not acknowledged
        self.touched: set[str] = set()
        self._dice = random.Random(name)

    def call(self):
        """False if the server was gone or unavailable."""
        self.in_doubt = step = self._choose()
        try:
            self.agent.call(step.tool, **step.arguments)
        except (OSError, http.client.HTTPException):
            return False
        except ToolError as error:
            assert error.code == "unavailable", error
            return False
        self.settle(happened=True)
        return True

    def settle(self, *, happened):
        step, self.in_doubt = self.in_doubt, None
        self.touched |= set(step.changes)
        if happened:
            self.memories |= step.changes
            self.done.append((step.tool, step.arguments.get("path")))

    def _choose(self):
        dice = self._dice
        paths = [f"{self.name}/d{n % 5}/n{n}" for n in dice.sample(range(PATHS), FILES_IN_INGEST)]
        path, other = paths[:2]
        known, roll = self.memories.get(path), dice.random()
        if roll < 0.25:
            changes = {each: self._rewritten(each) for each in paths}
            files = [{"path": f"{each}.md", "body": body_of(new.words[-1])} for each, new in changes.items()]
            return Step("memory_ingest", {"files": files, "overwrite": True}, changes)
        if roll < 0.4 and self._is_live(path):
            return Step("memory_delete", {"path": path}, {path: Memory("deleted", known.words)})
        if roll < 0.7 and known and not self._is_live(path):
            return Step("memory_restore", {"path": path}, {path: Memory("live", known.words + known.words[-1:])})
        changes = {path: self._rewritten(path)}
        arguments = {"path": path, "body": body_of(changes[path].words[-1])}
        if roll > 0.8 and self._is_live(other):
            arguments["supersedes"], changes[other] = [other], Memory("superseded", self.memories[other].words)
        return Step("memory_write", arguments, changes)

    def _is_live(self, path):
        return path in self.memories and self.memories[path].state == "live"

    def _rewritten(self, path):
        earlier = self.memories[path].words if path in self.memories else ()
        return Memory("live", (*earlier, new_word(self._dice)))


class Team:
    """Four writers, two to a project."""

    def __init__(self, server):
        self.database = server.services.database
        self.counts = Counter()
        user, repos = server.agent().user, [new_repo(), new_repo()]
        for repo in repos:
            server.services.projects.create(CONSOLE, user, repo=repo)
        self.writers = [Writer(server.agent(user, repos[n % 2], name=f"w{n}"), f"w{n}") for n in range(4)]

    @property
    def calls(self):
        return sum(len(writer.done) for writer in self.writers)

    @contextmanager
    def writing(self):
        """Entered once writes are flowing. Each writer goes on until its first failure, or the end of the block."""
        stop, before = threading.Event(), self.calls

        def keep_writing(writer):
            while not stop.is_set() and writer.call():
                pass

        with ThreadPoolExecutor(len(self.writers)) as pool:
            running = [pool.submit(keep_writing, writer) for writer in self.writers]
            try:
                wait_until(lambda: self.calls > before or all(each.done() for each in running), "a first write")
                yield running
            finally:
                stop.set()
            for each in running:
                each.result()

    def check(self, *, whole=False):
        """The database holds exactly the acknowledged calls, and each unanswered one whole or not at all."""
        with self.database.write(wait=60) as connection:
            for project_id in connection.scalars(select(tables.access.projects.c.id)).all():
                roles.lock(connection, project_id)  # waits for a commit that a dead server had already sent
            for writer in self.writers:
                self._check_writer(connection, writer, whole)
            check_counts(connection)

    def check_search(self, *, whole=False):
        """Of a few of the paths that changed last, or of all."""
        for writer in self.writers:
            paths = writer.memories if whole else sorted(writer.touched & set(writer.memories))[::8]
            writer.touched = set()
            for path in paths:
                state, words = writer.memories[path]
                found = writer.agent.found(words[-1])
                assert found[:1] == [path] if state == "live" else path not in found, (path, state, found)
                self.counts["searches checked"] += 1

    def _check_writer(self, connection, writer, whole):
        audit, memories, versions = tables.access.audit.c, tables.memory.memories.c, tables.memory.memory_versions.c
        successes = select(audit.tool, audit.path).where(audit.outcome == "ok", ~audit.is_read).order_by(audit.id)
        recorded = [tuple(row) for row in connection.execute(successes.where(audit.credential_name == writer.name))]
        if writer.in_doubt:
            happened = len(recorded) > len(writer.done)
            self.counts["unanswered, applied whole" if happened else "unanswered, not applied"] += 1
            writer.settle(happened=happened)
        assert recorded == writer.done, f"{len(recorded)} audit rows for {len(writer.done)} calls"
        own = memories.path.startswith(f"{writer.name}/")
        current = select(memories.path, memories.state, memories.version, memories.body).where(own)
        assert {path: tuple(rest) for path, *rest in connection.execute(current)} == {
            path: (state, len(words), body_of(words[-1])) for path, (state, words) in writer.memories.items()
        }
        if whole:
            old = select(memories.path, versions.version, versions.body).join(tables.memory.memory_versions).where(own)
            assert {(path, version): body for path, version, body in connection.execute(old)} == {
                (path, version): body_of(word)
                for path, (_, words) in writer.memories.items()
                for version, word in enumerate(words[:-1], 1)
            }


def check_counts(connection):
    """What is kept beside the memories agrees with them."""
    memories, folders, projects = tables.memory.memories.c, tables.memory.folders.c, tables.access.projects.c
    due = Counter(
        (project_id, "/".join(path.split("/")[:depth]))
        for project_id, path in connection.execute(
            select(memories.project_id, memories.path).where(memories.state == "live")
        )
        for depth in range(path.count("/") + 1)
    )
    kept = Counter({(row.id, ""): row.memory_count for row in connection.execute(select(projects))})
    kept.update({(row.project_id, row.path): row.memory_count for row in connection.execute(select(folders))})
    assert kept == due
    ahead = select(memories.id).join(tables.access.projects).where(memories.revision > projects.revision)
    assert not connection.execute(ahead).all()
