"""Who gives way to whom."""

import asyncio
import threading
import time
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from mimir.memory.traffic import Traffic
from mimir.server.http.threads import in_thread


@pytest.fixture
def traffic():
    return Traffic()


def pauses_of(traffic, steps=1):
    """The longest waits that bulk work in another thread would allow."""
    with patch.object(traffic._changed, "wait_for") as wait_for:
        bulk = threading.Thread(target=lambda: list(traffic.between(range(steps))))
        bulk.start()
        bulk.join()
    return [call.args[1] for call in wait_for.call_args_list]


def test_bulk_work_gives_way_only_during_a_call_and_never_for_long(traffic):
    assert pauses_of(traffic) == []
    with traffic.call():
        pauses = pauses_of(traffic, 100)
    assert len(pauses) == 100 and 0 < max(pauses) <= 0.03
    assert pauses_of(traffic) == []


def test_a_call_counts_from_the_event_loop_until_it_turns_out_to_be_bulk(traffic):
    def service():
        with traffic.call():
            before = len(pauses_of(traffic))
            traffic.give_way()
            return before, len(pauses_of(traffic))

    async def edge():
        with traffic.call():
            return len(pauses_of(traffic)), *await in_thread(service)

    assert asyncio.run(edge()) == (1, 1, 0)


def test_it_is_crowded_only_while_a_long_call_and_quick_ones_overlap(traffic, monkeypatch):
    now = [100.0]
    monkeypatch.setattr("mimir.memory.traffic.time", SimpleNamespace(**vars(time) | {"monotonic": lambda: now[0]}))

    def after_call(seconds, *, is_bulk):
        with traffic.call():
            now[0] += seconds
            if is_bulk:
                traffic.give_way()
        return traffic.is_crowded()

    assert not after_call(0.001, is_bulk=False) and not after_call(0.001, is_bulk=True)
    assert not after_call(1, is_bulk=True)
    assert after_call(0.001, is_bulk=False)
    assert not after_call(1, is_bulk=False)
