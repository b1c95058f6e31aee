"""A stateful property test: a server must answer as a plain dictionary would."""

from collections import Counter
from dataclasses import dataclass, field

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from mimir.access.caller import CONSOLE
from tests.support.faults.writers import check_counts
from tests.support.harness import Server, ToolError, new_repo

PATHS = st.sampled_from(["a", "a/b", "ab", "c/d/é"])
WORDS = ["walrus", "trumpet", "glacier", "saffron"]
PEOPLE = st.sampled_from(["owner", "owner", "guest"])
ROLES = [None, "read", "write"]


@dataclass
class Note:
    state: str = "deleted"
    versions: list[tuple[str, bool]] = field(default_factory=list)  # each body, and whether it is an import
    kinds: list[str] = field(default_factory=list)
    has_moved: bool = False

    @property
    def body(self):
        return self.versions[-1][0]

    def repeat(self):
        self.versions.append(self.versions[-1])
        self.kinds.append(self.kinds[-1])

    @property
    def is_import(self):
        return self.versions[-1][1]


class Machine(RuleBasedStateMachine):
    """Each call goes to any of the replicas, so every index also has to catch up with the others' writes."""

    def __init__(self, servers, agents, counts):
        super().__init__()
        self.servers, self.counts, self.repo = servers, counts, new_repo()
        self.agents = {name: agent.at(self.repo) for name, agent in agents.items()}
        self.notes: dict[str, Note] = {}
        self.moved: dict[str, Note] = {}  # by former path
        self.roles = {"owner": "write", "guest": None}
        self.calls = 0
        servers[0].services.projects.create(CONSOLE, agents["owner"].user, repo=self.repo)

    @property
    def live(self):
        return {path: note.body for path, note in self.notes.items() if note.state == "live"}

    def call(self, person, tool, needs, error=None, **arguments):
        """The result; or None, once the call has failed as the model says it must."""
        if ROLES.index(self.roles[person]) < ROLES.index(needs):
            error = "forbidden"
        self.calls += 1
        agent = self.agents[person].at(port=self.servers[self.calls % 3 % len(self.servers)].port)
        try:
            result, code = agent.call(f"memory_{tool}", **arguments), None
        except ToolError as failure:
            result, code = None, failure.code
        assert code == error
        self.counts[code or "ok"] += 1
        return result

    def save(self, path, body, *, is_import, kind=None):
        """True if that made a version. With no kind, a memory keeps its own unless it was deleted."""
        note = self.notes.setdefault(path, Note())
        self.moved.pop(path, None)
        kind = kind or (note.kinds[-1] if note.state != "deleted" else "note")
        if note.state == "live" and (note.body, note.kinds[-1]) == (body, kind):
            return False
        note.state = "live"
        note.versions.append((body, is_import))
        note.kinds.append(kind)
        return True

    @rule(
        person=PEOPLE,
        path=PATHS,
        body=st.sampled_from(WORDS),
        expected=st.none() | st.none() | st.integers(0, 2),
        supersedes=st.lists(PATHS, max_size=2, unique=True),
    )
    def write(self, person, path, body, expected, supersedes):
        was_live, error = self.live, None
        if path in supersedes:
            error = "invalid_params"
        elif expected not in (None, len(self.notes[path].versions) if path in was_live else 0) or (
            expected is None and path in self.moved and self.moved[path].state == "live"
        ):
            error = "conflict"
        elif set(supersedes) - set(self.notes):
            error = "not_found"
        arguments = {"path": path, "body": body, "expected_version": expected, "supersedes": supersedes}
        if written := self.call(person, "write", "write", error, **arguments):
            keeps_its_file = (
                path in self.notes and self.notes[path].state != "deleted" and self.notes[path].body == body
            )
            self.save(path, body, is_import=keeps_its_file and self.notes[path].is_import)
            assert (written["version"], written["created"]) == (len(self.notes[path].versions), path not in was_live)
            for old in set(supersedes) & set(was_live):
                self.notes[old].state = "superseded"

    @rule(person=PEOPLE, path=PATHS, find=st.sampled_from(WORDS), replace=st.sampled_from(WORDS))
    def edit(self, person, path, find, replace):
        error = "not_found" if path not in self.live else None if self.live[path] == find else "invalid_params"
        if edited := self.call(person, "edit", "write", error, path=path, find=find, replace=replace):
            assert self.save(path, replace, is_import=False) is (find != replace)
            assert edited["version"] == len(self.notes[path].versions)

    @rule(person=PEOPLE, path=PATHS | st.just("c"), to=PATHS | st.just("c"))
    def move(self, person, path, to):
        moves = {old: to + old[len(path) :] for old in self.live if f"{old}/".startswith(f"{path}/")}
        error = None
        if not moves:
            error = "not_found"
        elif path == to:
            error = "invalid_params"
        elif set(moves.values()) & (self.live.keys() - moves.keys()):
            error = "conflict"
        if moved := self.call(person, "move", "write", error, path=path, to=to):
            assert moved["moved"] == len(moves)
            leaving = {old: self.notes.pop(old) for old in moves}
            self.moved |= leaving
            for old, note in leaving.items():
                note.repeat()
                note.has_moved = True
                self.notes[moves[old]] = note  # in place of a retired one, which is set aside
                self.moved.pop(moves[old], None)

    @rule(person=PEOPLE, path=PATHS)
    def read_where_it_went(self, person, path):
        if (
            (note := self.moved.get(path))
            and note.state == "live"
            and (found := self.call(person, "read", "read", path=path))
        ):
            assert self.notes[found["path"]] is note
            assert found["body"] == note.body

    @rule(person=PEOPLE, path=PATHS)
    def delete(self, person, path):
        is_there = path in self.notes and self.notes[path].state != "deleted"
        if self.call(person, "delete", "write", None if is_there else "not_found", path=path):
            note = self.notes[path]
            if note.state == "superseded":  # a version holds only one retirement
                note.repeat()
            note.state = "deleted"

    @rule(person=PEOPLE, path=PATHS, version=st.none() | st.integers(1, 3))
    def restore(self, person, path, version):
        note = self.notes.get(path)
        error = None if note and (version or 1) <= len(note.versions) else "not_found"
        if restored := self.call(person, "restore", "write", error, path=path, version=version):
            position = (version or 0) - 1
            body, is_import = note.versions[position]
            self.save(path, body, is_import=is_import, kind=note.kinds[position])
            assert restored["version"] == len(note.versions)

    @rule(person=PEOPLE, files=st.dictionaries(PATHS, st.sampled_from(WORDS), min_size=1), overwrite=st.booleans())
    def ingest(self, person, files, overwrite):
        # What an ingest does after a move depends on which file each memory came from, and has tests of its own.
        moved = {*self.moved, *(path for path, note in self.notes.items() if note.has_moved)}
        files = {path: body for path, body in files.items() if path not in moved}
        sent = [{"path": f"{path}.md", "body": body} for path, body in files.items()]
        if result := self.call(person, "ingest", "write", files=sent, overwrite=overwrite):
            due = Counter()
            for path, body in files.items():
                note = self.notes.get(path)
                is_own = not note or (note.state == "live" and note.is_import)
                if overwrite or is_own or self.live.get(path) == body:
                    kind = "import" if not note or note.state != "live" else None
                    due["written" if self.save(path, body, is_import=True, kind=kind) else "unchanged"] += 1
            assert (result["written"], result["unchanged"]) == (due["written"], due["unchanged"])
            assert len(result["skipped"]) == len(files) - due.total()

    @rule(role=st.sampled_from([*ROLES, "write"]))
    def grant(self, role):
        self.servers[0].services.projects.grant(CONSOLE, self.repo, self.agents["guest"].user, role)
        self.roles["guest"] = role

    @rule(person=PEOPLE, word=st.sampled_from(WORDS), prefix=st.sampled_from([None, None, "a", "c/d"]))
    def search(self, person, word, prefix):
        if found := self.call(person, "search", "read", query=word, path_prefix=prefix):
            inside = {path for path in self.live if not prefix or f"{path}/".startswith(f"{prefix}/")}
            assert sorted(match["path"] for match in found["results"] if not match.get("weak")) == sorted(
                path for path in inside if self.live[path] == word
            )

    @rule(person=PEOPLE, path=PATHS)
    def read_every_version(self, person, path):
        note = self.notes.get(path)
        if history := self.call(person, "history", "read", None if note else "not_found", path=path):
            bodies = [
                self.call(person, "read", "read", path=path, version=each["version"])["body"]
                for each in reversed(history["versions"])
            ]
            assert bodies == [body for body, _ in note.versions]

    @invariant()
    def listing_and_search_show_what_is_live(self):
        listed = self.call("owner", "list", "read", with_bodies=True)["memories"]
        assert {memory["path"]: memory["body"] for memory in listed} == self.live
        if bodies := sorted(set(self.live.values())):
            self.search("owner", bodies[self.calls % len(bodies)], None)


def dictionary(folder, database_url, examples=200):
    """By keyword only, where a dictionary can say exactly what a search must find."""
    counts, options = Counter(), {"database_url": database_url, "embedding_model": "none"}
    with Server(folder, **options) as first, Server(folder, **options) as second:
        agents = {"owner": first.agent(), "guest": first.agent()}
        run_state_machine_as_test(
            lambda: Machine([first, second], agents, counts),
            settings=settings(
                max_examples=examples,
                stateful_step_count=40,
                derandomize=True,
                deadline=None,
                database=None,
                suppress_health_check=list(HealthCheck),
            ),
        )
        with first.services.database.read() as connection:
            check_counts(connection)
    return {"runs": examples, "calls": counts.total(), "by outcome": dict(counts)}
