import gzip
import json
import random
import resource
import subprocess
import tracemalloc

import pytest
from sqlalchemy import inspect

from mimir.contract.errors import Conflict, InvalidParams
from mimir.storage import backup
from mimir.storage.tables.access import audit
from tests.storage.dumps import database_of, dump, without_restore
from tests.support.faults.writers import Team, check_counts
from tests.support.harness import MIMIR, Server

AWKWARD = "\ufeff# Titre é 日本語 😀\r\n\r\n\\ \" ' \u2028 \x1b \x85 %s {x}\n"


def quiet(folder, database_url=None):
    return Server(folder, database_url=database_url, embedding_model="none")


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """A small backup."""
    folder = tmp_path_factory.mktemp("sample")
    with quiet(folder) as server:
        server.agent().write(path="sample", body="A note from the backup.")
        server.cli("backup", folder / "backup.gz")
    return folder / "backup.gz"


def test_sqlite_to_postgresql_and_back(tmp_path, postgres, server):
    with Server(tmp_path / "first") as first:
        agent = first.agent()
        for body in ("Credentials expire after ninety days.", AWKWARD):
            agent.write(path="é/note", body=body, cites=[{"file": "a.py", "quote": "x = 1"}], pinned=True)
        agent.write(path="keys", body="Credentials expire after ninety days.")
        first.wait_for_vectors()
    second, third = Server(tmp_path / "second", database_url=postgres.new_database()), Server(tmp_path / "third")
    file = tmp_path / "backup.gz"
    for source, target in ((first, second), (second, third)):
        assert "memories 2" in source.cli("backup", file).stdout
        assert file.stat().st_mode & 0o777 == 0o600
        target.cli("restore", file)
        assert without_restore(dump(target)) == without_restore(dump(first))
        assert dump(target)["projects"][0]["epoch"] != dump(source)["projects"][0]["epoch"]
    with second:
        agent = agent.at(port=second.port)
        assert second.health()["pending_embeddings"] == 0
        assert agent.read(path="é/note")["body"] == AWKWARD
        assert agent.found("how long are passwords valid") == ["keys"]
        # A new user, key, project, memory, passage and audit row each need an id past the restored ones.
        assert second.agent().write(path="new", body="Written after the move.")["created"]


def test_a_backup_while_serving_is_one_moment(tmp_path, database_url):
    copy = quiet(tmp_path / "copy")
    with quiet(tmp_path / "live", database_url) as live:
        team = Team(live)
        with team.writing():
            acknowledged = team.calls
            live.cli("backup", tmp_path / "backup.gz")
        team.check(whole=True)
    copy.cli("restore", tmp_path / "backup.gz")
    with database_of(copy) as database, database.read() as connection:
        check_counts(connection)
    contents = dump(copy)
    calls = [row for row in contents["audit"] if row["tool"].startswith("memory_")]
    assert acknowledged <= len(calls) == sum(row["revision"] for row in contents["projects"]) < team.calls
    assert sum(row["version"] - 1 for row in contents["memories"]) == len(contents["memory_versions"])


def test_restore_replaces_data_only_when_told_and_a_running_server_follows(tmp_path, database_url):
    with quiet(tmp_path, database_url) as server:
        agent = server.agent()
        agent.write(path="one", body="walrus")
        server.cli("backup", tmp_path / "backup.gz")
        agent.write(path="two", body="trumpet")
        with server.services.database.write() as connection:
            connection.exec_driver_sql("CREATE TABLE not_ours (id INTEGER)")
        assert "--replace" in server.cli("restore", tmp_path / "backup.gz", check=False).stderr
        assert agent.found("trumpet") == ["two"]
        server.cli("restore", tmp_path / "backup.gz", "--replace")
        agent.write(path="three", body="glacier")  # takes the id and the revision that `two` had
        assert [agent.found(word) for word in ("walrus", "trumpet", "glacier")] == [["one"], [], ["three"]]
        with server.services.database.read() as connection:
            assert inspect(connection).has_table("not_ours")


def test_a_server_that_was_only_started_counts_as_empty(tmp_path, database_url, sample):
    with quiet(tmp_path, database_url) as server:
        pass
    server.cli("restore", sample)
    assert [row["path"] for row in dump(server)["memories"]] == ["sample"]


def damaged_copies(sound):
    dice, text = random.Random(0), gzip.decompress(sound)
    yield from (b"", b"SQLite format 3\0", text, sound + b"more", sound + sound, gzip.compress(b"[" * 100_000))
    for _ in range(10):
        yield sound[: dice.randrange(len(sound))]
        at = dice.randrange(10, len(sound) - 10)  # the first ten bytes are gzip's own
        yield sound[:at] + bytes([sound[at] ^ 0x55]) + sound[at + 1 :]
    yield sound[:-8] + bytes(4) + sound[-4:]  # only the checksum, found after every row is in
    header, *rows = text.splitlines(keepends=True)
    for lines in (rows[:-1], rows + rows[-1:], [*rows[:-1], b'["x"]\n'], [header.replace(b'"users"', b'"x"'), *rows]):
        yield gzip.compress(b"".join(lines if lines[0].startswith(b"{") else [header, *lines]))
    users = [row for row in rows if b'"admin"' in row or b',"user' in row][:2]
    yield gzip.compress(text.replace(users[1], users[0]))  # sound as a file, but a user is there twice


def test_a_damaged_backup_is_refused_with_nothing_lost(tmp_path, database_url, sample):
    server, file = quiet(tmp_path, database_url), tmp_path / "damaged.gz"
    server.agent()
    server.stop()
    before = dump(server)
    with database_of(server) as database:
        for content in damaged_copies(sample.read_bytes()):
            file.write_bytes(content)
            with pytest.raises(InvalidParams, match="Nothing was changed"):
                backup.restore(database, file, replace=True)
        with pytest.raises(Conflict):
            backup.restore(database, sample)
    assert dump(server) == before


def test_a_backup_from_a_newer_mimir_is_refused(tmp_path, sample):
    header, _, rows = gzip.decompress(sample.read_bytes()).partition(b"\n")
    newer = json.dumps(json.loads(header) | {"format": "9999"}).encode()
    (file := tmp_path / "newer.gz").write_bytes(gzip.compress(newer + b"\n" + rows))
    server = quiet(tmp_path)
    assert "from a newer Mimir" in server.cli("restore", file, check=False).stderr
    assert "Verified" in server.cli("restore", "--check", sample).stdout
    assert "nothing to back up" in server.cli("backup", tmp_path / "backup.gz", check=False).stderr
    assert not (tmp_path / "data").exists()


def test_a_backup_harms_no_other_file(tmp_path, sample):
    server = quiet(tmp_path)
    server.cli("restore", sample)
    own = tmp_path / "data" / "mimir.db"
    assert "not a Mimir backup" in server.cli("backup", own, check=False).stderr
    assert "No such file" in server.cli("backup", tmp_path / "nowhere" / "backup.gz", check=False).stderr
    assert dump(server)["memories"]


def test_a_failed_backup_leaves_the_last_one(tmp_path, postgres, sample):
    server = quiet(tmp_path, postgres.new_database())
    server.cli("restore", sample)
    (file := tmp_path / "backup.gz").write_bytes(sample.read_bytes())
    done = subprocess.run(
        [*MIMIR, "backup", file],
        env=server.env | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200)),
    )
    assert (done.returncode, "Cannot write" in done.stderr) == (1, True), done.stderr
    assert ([each.name for each in tmp_path.iterdir()], file.read_bytes()) == (["backup.gz"], sample.read_bytes())


def test_memory_does_not_grow_with_the_database(tmp_path, database_url, sample):
    server, file = quiet(tmp_path, database_url), tmp_path / "backup.gz"
    with database_of(server) as database:
        backup.restore(database, sample)
        with database.write() as connection:
            row = {"time": 1, "tool": "x", "outcome": "ok", "duration_us": 1, "is_read": True, "detail": "x" * 50_000}
            connection.execute(audit.insert(), [row] * 1000)
        tracemalloc.start()
        try:
            backup.back_up(database, file)
            backup.restore(database, file, replace=True)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < 20_000_000  # of 50,000,000
