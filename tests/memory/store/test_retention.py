import subprocess
import time
import weakref

import pytest
from sqlalchemy import select

from mimir.access import roles
from mimir.access.caller import CONSOLE
from mimir.memory.store.retention import apply_retention, purge
from mimir.storage import backup, backup_file, clock, tables
from tests.support.clocks import WrongClock, let_days_pass
from tests.support.harness import Server, fails, wait_until


def test_a_purge_leaves_no_trace_on_disk_or_in_a_running_index(tmp_path, server):
    with Server(tmp_path) as running:
        agent = running.agent()
        agent.write(path="keep", body="An ordinary note.")
        for body in ("the door code word was xylophone77", "the door code word was xylophone77, still"):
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
    servers_clock = WrongClock(tmp_path)
    with Server(tmp_path, env=servers_clock.env, database_url=database_url, embedding_model="none") as running:
        agent, database = running.agent(), running.services.database
        for number in range(53):
            agent.write(path="busy", body=f"edit {number}")
        agent.ingest(files=[{"path": name, "body": "x"} for name in ("gone", "pruned")])
        agent.delete(path="gone")
        agent.prune(paths=["pruned"])
        agent.tree()

        def after(days):
            running.cli("audit")  # by now the server has stored its batch
            let_days_pass(monkeypatch, database, days)
            servers_clock.set_offset(clock.now() - time.time_ns() // 1000)
            apply_retention(database)
            with database.read() as connection:
                return set(connection.scalars(select(tables.access.audit.c.tool)))

        assert "memory_tree" in after(29)
        assert (len(agent.history(path="busy")["versions"]), len(agent.history(path="gone")["versions"])) == (53, 1)
        assert {"memory_tree", "memory_write"} & after(2) == {"memory_write"}
        assert [version["version"] for version in agent.history(path="busy")["versions"]] == list(range(53, 3, -1))
        with fails("not_found"):
            agent.restore(path="gone")
        assert agent.ingest(files=[{"path": name, "body": "x"} for name in ("gone", "pruned")])["written"] == 1
        assert agent.paths() == ["busy", "pruned"]
        assert after(366) == set()


def test_a_backup_finishes_the_purge_that_it_held_up(tmp_path, monkeypatch):
    def on_disk():
        grep = ["grep", "--quiet", "--recursive", "hunter2walrus", tmp_path / "data"]  # closing a file drops our locks
        return subprocess.run(grep).returncode == 0

    with Server(tmp_path, embedding_model="none") as server:
        agent, services = server.agent(), server.services
        agent.write(path="leak", body="It is hunter2walrus.")
        (project,), writing = services.projects.all(CONSOLE), backup_file.writing

        def after_a_purge(path):
            purge(services.audit, CONSOLE, project.name, "leak")
            assert on_disk()
            return writing(path)

        monkeypatch.setattr(backup_file, "writing", after_a_purge)
        backup.back_up(services.database, tmp_path / "backup.gz")
        assert not on_disk()


@pytest.mark.parametrize("erased", ["memory", "project"])
def test_an_index_leaves_ram_soon_after_another_process_erases_from_it(tmp_path, erased):
    with Server(tmp_path, embedding_model="none") as server:
        server.agent().write(path="leak", body="It is hunter2walrus.")
        services = server.services
        (project,), indexes = services.projects.all(CONSOLE), services.memory.components.indexes
        index = weakref.ref(indexes.for_search(project, None)[0])
        indexes.drop_outdated()
        assert index()
        services.memory.workers.start()
        if erased == "memory":
            purge(services.audit, CONSOLE, project.name, "leak")
        else:
            services.projects.delete(CONSOLE, project.name)
        wait_until(lambda: not index() and not indexes.size_bytes, "the index to go")


def test_retention_goes_on_past_a_project_that_is_deleted_meanwhile(tmp_path, monkeypatch):
    with Server(tmp_path, embedding_model="none") as server:
        services, agents, lock = server.services, [server.agent(), server.agent()], roles.lock
        for agent in agents:
            agent.write(path="gone", body="Deleted today.")
            agent.delete(path="gone")

        def lock_after_a_deletion(connection, project_id):
            connection.exec_driver_sql("DELETE FROM projects WHERE id = 1")
            return lock(connection, project_id)

        let_days_pass(monkeypatch, services.database, 31)
        monkeypatch.setattr(roles, "lock", lock_after_a_deletion)
        apply_retention(services.database)
        with fails("not_found"):
            agents[1].restore(path="gone")
