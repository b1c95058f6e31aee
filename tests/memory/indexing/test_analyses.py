"""The stored analyses are only a cache."""

import tracemalloc
import zlib

from sqlalchemy import func, select

from mimir.access.caller import CONSOLE
from mimir.memory.indexing import analyses as cache
from mimir.search import documents
from mimir.search.documents import Document, analyse
from mimir.storage import backup
from mimir.storage.tables.access import projects
from mimir.storage.tables.memory import analyses
from tests.support.harness import Server


def test_a_change_to_the_analysis_raises_its_version():
    body = "Cached os.atomicWrite() wrote ERR_7042 => 2026.4.10 in the café. 连接池 настройки"
    analysed = analyse(Document(1, "a/b-c", "Title words", "A summary", body, 0, False, ()))
    assert (documents._VERSION, zlib.crc32(analysed)) == (2, 3298403289)


def test_a_restart_uses_only_those_that_are_current(tmp_path, database_url):
    with Server(tmp_path, database_url=database_url, embedding_model="none") as server:
        agent = server.agent()
        agent.ingest(files=[{"path": f"n/{n}", "body": f"Note on walrus{n} and its feeding."} for n in range(40)])
        before = agent.search(query="walrus7 feeding")["results"]
        with server.services.database.read() as connection:
            assert connection.scalar(select(func.count()).select_from(analyses)) == 40
        server.stop()
        server.start()
        assert agent.search(query="walrus7 feeding")["results"] == before

        agent.write(path="n/7", body="Now about penguins.")
        agent.delete(path="n/8")
        with server.services.database.write() as connection:
            connection.execute(analyses.update().values(format=0, analysed=b"?").where(analyses.c.memory_id > 20))
        server.stop()
        server.start()
        assert (agent.found("penguins"), agent.found("walrus30")[0]) == (["n/7"], "n/30")
        assert {"n/7", "n/8"}.isdisjoint(agent.found("feeding", limit=50))


def test_those_made_before_a_restore_are_not_kept_after_it(tmp_path, database_url):
    with Server(tmp_path, database_url=database_url, embedding_model="none") as server:
        agent, database = server.agent(), server.services.database
        agent.ingest(files=[{"path": "first", "body": "Creates the project."}])
        backup.back_up(database, tmp_path / "backup.gz")
        agent.ingest(files=[{"path": f"n/{n}", "body": "About a walrus."} for n in range(40)])
        with database.read() as connection:
            project = connection.execute(select(projects)).one()
        read_by_a_slow_replica, _ = cache.changed_memories(database, project.id, (0, 0))

        backup.restore(database, tmp_path / "backup.gz", replace=True)
        agent.ingest(files=[{"path": f"n/{n}", "body": "About a glacier."} for n in range(40)])  # the same ids
        cache.live_documents(database, project.id, project.epoch, read_by_a_slow_replica)
        assert (len(agent.found("glacier", limit=50)), agent.found("walrus")) == (40, [])


def test_a_cold_index_reads_large_memories_a_few_at_a_time(tmp_path, database_url):
    with Server(tmp_path, database_url=database_url, embedding_model="none") as server:
        agent = server.agent()
        for n in range(30):
            large = {"path": f"large/{n}", "body": f"walrus{n}\n\n" + " " * 1_000_000 + f"glacier{n}"}
            assert agent.ingest(files=[large, {"path": f"small/{n}", "body": f"penguin{n}"}])["written"] == 2
        (project,), indexes = server.services.projects.all(CONSOLE), server.services.memory.components.indexes
        tracemalloc.start()
        try:
            index, hint = indexes.for_search(project, None)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert (len(index.slot_of), hint) == (60, None)
        assert peak < 15_000_000  # of 30,000,000
        assert [agent.found(word)[0] for word in ("glacier29", "penguin17")] == ["large/29", "small/17"]
