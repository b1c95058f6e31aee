"""kill -9 during mixed writes and ingests."""

import random
import time

from mimir.search.embedder import DEFAULT_MODEL
from tests.support.faults.writers import Team
from tests.support.harness import Server

MODEL_EVERY = 10  # loading it takes longer than the rest of a round


def kills(folder, database_url, count=200):
    dice = random.Random(0)
    with Server(folder, database_url=database_url, embedding_model="none") as server:
        team = Team(server)
        for number in range(1, count + 1):
            with team.writing():
                time.sleep(dice.uniform(0, 0.3))
                server.kill()
            has_model = number % MODEL_EVERY == 0 or number == count
            server.env["MIMIR_EMBEDDING_MODEL"] = DEFAULT_MODEL if has_model else "none"
            team.counts["kills with the model on"] += has_model and number < count
            server.start()
            team.check()
            team.check_search()
        team.check(whole=True)
        team.check_search(whole=True)
        versions = sum(len(memory.words) for writer in team.writers for memory in writer.memories.values())
        acknowledged = team.calls - team.counts["unanswered, applied whole"]
    return {"kills": count, "acknowledged calls": acknowledged, "versions stored": versions, **team.counts}
