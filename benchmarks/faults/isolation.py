"""How much a large import, or a cold index, in one project slows search in another. It needs a quiet machine."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import quantiles

from benchmarks.wire import Connection
from tests.support.faults import notes
from tests.support.harness import Server

MOST_P95_MS = 25
PAUSE_SECONDS = 0.005  # between one search's answer and the next search
SMALL = 500


def isolation(folder, database_url, memories=20_000, quiet_seconds=8):
    with Server(folder, database_url=database_url) as server:
        small, large = server.agent(), server.agent()
        notes.load(small, SMALL)
        server.wait_for_vectors()
        connection, dice = Connection(server.port, small.key), random.Random(0)

        def search_until(is_done):
            waits = []
            while not is_done():
                query = notes.words(dice, 6)
                time.sleep(PAUSE_SECONDS)
                started = time.perf_counter()
                connection.call("memory_search", repo=small.repo, query=query)
                waits.append((time.perf_counter() - started) * 1000)
            cuts = quantiles(waits, n=100)
            return {"searches": len(waits)} | {f"p{n} ms": round(cuts[n - 1], 2) for n in (50, 95, 99)}

        def during(work):
            started = time.monotonic()
            with ThreadPoolExecutor(1) as pool:
                running = pool.submit(work)
                figures = search_until(running.done)
                running.result()
            return figures | {"seconds": round(time.monotonic() - started, 1)}

        # Encoded beforehand, so that this process is not what delays the searches.
        calls = ({"name": "memory_ingest", "arguments": {"files": files}} for files in notes.batches(memories, 1))
        ingests = [json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}) for call in calls]

        def import_all():
            for ingest in ingests:
                assert json.loads(large.post(ingest)[2])["result"]["skipped"] == []

        def first_search():
            assert large.found("ID_7")[0] == "part0/note7"

        during(lambda: time.sleep(1))
        figures = {"alone": during(lambda: time.sleep(quiet_seconds))}
        figures["during the import"] = during(import_all)
        figures["while it is embedded"] = during(lambda: time.sleep(quiet_seconds))
        assert server.health()["pending_embeddings"] > 0
        figures["during a cold index"] = during(first_search)
    assert all(phase["p95 ms"] <= MOST_P95_MS for phase in figures.values()), figures
    return {"memories imported": memories, **figures}
