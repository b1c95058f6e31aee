"""What replicas must do once between them."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import cycle, islice

import pytest
from sqlalchemy import select

from mimir.access.logins import Logins
from mimir.contract.errors import RateLimited, Unauthorized
from mimir.memory.indexing import workers
from mimir.server.services import Services
from mimir.server.settings import Settings
from mimir.storage.tables.access import counters
from mimir.storage.tables.memory import passages
from tests.support.faults import notes
from tests.support.harness import Server, ToolError, wait_until


def test_the_backlog_is_shared_and_nothing_is_embedded_twice(tmp_path, database_url, server, monkeypatch):
    with Server(tmp_path, database_url=database_url, embedding_model="none") as loader:
        notes.load(loader.agent(), 80)
    embedded = [], []
    with ExitStack() as stack:
        replicas = [
            stack.enter_context(Services(Settings(data_dir=str(tmp_path / "data"), database_url=database_url)))
            for _ in embedded
        ]
        for replica, texts in zip(replicas, embedded, strict=True):
            embedder = replica.memory.components.model.get()
            monkeypatch.setattr(
                embedder, "embed", lambda text, real=embedder.embed, texts=texts, **_: texts.append(text) or real(text)
            )

        def work(replica):
            while replica.memory.embed_some():
                pass

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(work, replicas))
        with replicas[0].database.read() as connection:
            vectors = connection.scalars(select(passages.c.vector)).all()
    assert all(vectors) and all(embedded)
    assert len(vectors) == len(embedded[0]) + len(embedded[1]) == len({*embedded[0], *embedded[1]}) >= 160


def test_retention_runs_once(tmp_path, database_url, monkeypatch):
    runs = []
    monkeypatch.setattr(workers, "apply_retention", runs.append)
    settings = Settings(data_dir=str(tmp_path), database_url=database_url, embedding_model="none")
    with ExitStack() as stack:
        replicas = [stack.enter_context(Services(settings)) for _ in range(4)]
        for replica in replicas:
            replica.memory.workers.start()

        def all_have_asked():
            with replicas[0].database.read() as connection:
                return connection.scalar(select(counters.c.used).where(counters.c.name == "chore:retention")) == 4

        wait_until(lambda: all_have_asked() and runs, "every replica's turn")
    assert len(runs) == 1


def test_replicas_share_a_rate_limit(tmp_path, database_url):
    settings = {"database_url": database_url, "embedding_model": "none", "rate_limit": 12}
    with Server(tmp_path, **settings) as first, Server(tmp_path, **settings) as second:
        agent, outcomes = first.agent(), Counter()
        for port in islice(cycle([first.port, second.port]), 30):
            try:
                agent.at(port=port).tree()
                outcomes["ok"] += 1
            except ToolError as error:
                outcomes[error.code] += 1
    assert outcomes == {"ok": 12, "rate_limited": 18}


def test_replicas_share_the_throttle_on_sign_in(tmp_path, database_url):
    settings, tries = Settings(data_dir=str(tmp_path), database_url=database_url), Counter()
    with Services(settings) as first, Services(settings) as second:
        for address, replicas in (("one replica", [first]), ("two", [first, second])):
            with pytest.raises(RateLimited):
                for replica in islice(cycle(replicas), 100):
                    with suppress(Unauthorized):
                        Logins(replica.audit).sign_in(f"user{len(replicas)}", "a wrong password", address)
                    tries[address] += 1
    assert tries["one replica"] == tries["two"] > 1
