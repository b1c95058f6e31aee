import subprocess

from sqlalchemy import select

from mimir.access.caller import CONSOLE
from mimir.memory.store.retention import apply_retention, purge
from mimir.storage import clock, tables
from tests.support.harness import Server, fails


def test_a_purge_leaves_no_trace_on_disk_or_in_a_running_index(tmp_path, server):
    with Server(tmp_path) as running:
        agent = running.agent()
        agent.write(path="keep", body="An ordinary note.")
        for body in ("the password is xylophone77", "the password is xylophone77, still"):
            agent.write(path="dir/leak", body=body)
        assert agent.found("xylophone77")[0] == "dir/leak"
        running.wait_for_vectors()
        running.cli("project", "purge", agent.repo, "dir/leak")
        assert "dir/leak" not in agent.found("xylophone77")
        assert agent.tree(depth=1)["folders"] == []
        with fails("not_found"):
            agent.history(path="dir/leak")
        assert not any(b"xylophone77" in file.read_bytes() for file in (tmp_path / "data").iterdir())
        assert agent.found("ordinary") == ["keep"]


def test_retention(tmp_path, database_url, monkeypatch):
    with Server(tmp_path, database_url=database_url, embedding_model="none") as running:
        agent, database = running.agent(), running.services.database
        for number in range(53):
            agent.write(path="busy", body=f"edit {number}")
        agent.ingest(files=[{"path": name, "body": "x"} for name in ("gone", "pruned")])
        agent.delete(path="gone")
        agent.prune(paths=["pruned"])
        agent.tree()
        today = clock.now()

        def after(days):
            running.cli("audit")  # by now the server has stored its batch
            monkeypatch.setattr(clock, "now", lambda: today + days * clock.DAY)
            apply_retention(database)
            with database.read() as connection:
                return set(connection.scalars(select(tables.access.audit.c.tool)))

        assert "memory_tree" in after(29)
        assert (len(agent.history(path="busy")["versions"]), len(agent.history(path="gone")["versions"])) == (53, 1)
        assert {"memory_tree", "memory_write"} & after(31) == {"memory_write"}
        assert [version["version"] for version in agent.history(path="busy")["versions"]] == list(range(53, 3, -1))
        with fails("not_found"):
            agent.restore(path="gone")
        assert agent.ingest(files=[{"path": name, "body": "x"} for name in ("gone", "pruned")])["written"] == 1
        assert agent.paths() == ["busy", "pruned"]
        assert after(366) == set()


def test_what_a_backup_kept_a_purge_from_scrubbing_goes_with_the_next_retention(tmp_path):
    def on_disk():
        grep = ["grep", "--quiet", "--recursive", "hunter2walrus", tmp_path / "data"]  # closing a file drops our locks
        return subprocess.run(grep).returncode == 0

    with Server(tmp_path, embedding_model="none") as server:
        agent, services = server.agent(), server.services
        agent.write(path="leak", body="It is hunter2walrus.")
        with services.database.snapshot() as backing_up:
            project = backing_up.exec_driver_sql("SELECT name FROM projects").scalar()
            purge(services.audit, CONSOLE, project, "leak")
        assert on_disk()
        apply_retention(services.database)
        assert not on_disk()
