"""Many projects, and one large one, under a cap on index memory."""

from tests.support.faults import notes
from tests.support.faults.watching import MIB, metrics, peak_mib, resident_mib, threads_and_files
from tests.support.harness import Server, new_repo

NOTES_EACH = 25
SLACK = 4  # the pools of threads and connections open lazily, so a few may first be needed late


def many_projects(folder, database_url, projects=2000, cap_mb=16):
    with Server(folder, database_url=database_url, embedding_model="none", index_memory_mb=cap_mb) as server:
        first, admin = server.agent(), server.agent("admin").key
        agents = [first.at(new_repo()) for _ in range(projects)]
        for seed, agent in enumerate(agents):
            notes.load(agent, NOTES_EACH, seed)
        for agent in agents[:10]:
            agent.found("ID_0")
        before, start_mib = threads_and_files(server), resident_mib(server)
        largest = most_loaded = 0
        for number, agent in enumerate(agents * 2):
            assert agent.found(f"ID_{number % NOTES_EACH}")[0] == f"part0/note{number % NOTES_EACH}"
            if number % 10 == 0:
                now = metrics(server, admin)
                largest = max(largest, now["mimir_index_bytes",])
                most_loaded = max(most_loaded, now["mimir_indexes",])
        after, growth = threads_and_files(server), resident_mib(server) - start_mib
    assert 0 < largest <= cap_mb * MIB
    assert most_loaded < projects / 2, "the cap was never under strain"
    assert growth <= 1.5 * cap_mb + 8
    assert all(late <= early + SLACK for early, late in zip(before, after, strict=True)), (before, after)
    return {
        "projects, each searched twice": projects,
        "cap, MiB": cap_mb,
        "most index memory, MiB": round(largest / MIB, 1),
        "most indexes loaded": int(most_loaded),
        "growth of the process, MiB": growth,
        "threads and open files, before and after": (before, after),
    }


def large_project(folder, database_url, memories=100_000, cap_mb=256):
    settings = {"database_url": database_url, "embedding_model": "none", "index_memory_mb": cap_mb}
    with Server(folder, **settings) as loader:
        agent = loader.agent()
        notes.load(agent, memories)
    with Server(folder, **settings) as server:
        agent, admin = agent.at(port=server.port), server.agent("admin").key
        agent.tree()
        before, start_mib = threads_and_files(server), resident_mib(server)
        for number in range(0, memories, memories // 200):
            assert agent.found(f"ID_{number}")[0] == f"part{number // 1000}/note{number}"
        size = metrics(server, admin)["mimir_index_bytes",]
        after, growth = threads_and_files(server), peak_mib(server) - start_mib
    assert 0 < size <= cap_mb * MIB
    assert growth <= cap_mb
    assert all(late <= early + SLACK for early, late in zip(before, after, strict=True)), (before, after)
    return {
        "memories": memories,
        "cap, MiB": cap_mb,
        "index memory, MiB": round(size / MIB, 1),
        "peak growth of the process, MiB": growth,
        "threads and open files, before and after": (before, after),
    }
