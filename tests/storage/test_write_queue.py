"""SQLite's writers queue for as long as the lock keeps changing hands."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mimir.contract.errors import Unavailable
from mimir.storage.database import connect, sqlite_url


@pytest.fixture
def pair(tmp_path):
    """Two handles on one file, which share nothing else, as in two processes."""
    url = sqlite_url(tmp_path / "queue.db")
    with closing(connect(url)) as one, closing(connect(url)) as two:
        with one.read() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL").all()
            connection.exec_driver_sql("CREATE TABLE turns (number)")
        yield one, two


@pytest.mark.parametrize("processes", [1, 2])
def test_a_queue_that_is_longer_than_the_wait_is_served(pair, processes):
    def write(number):
        with pair[number % processes].write(durable=False, wait=1) as connection:
            connection.exec_driver_sql("INSERT INTO turns VALUES (?)", (number,))
            time.sleep(0.05)

    with ThreadPoolExecutor(30) as pool:
        list(pool.map(write, range(30)))
    with pair[0].read() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM turns").scalar() == 30


@pytest.mark.parametrize(("waiter", "outage"), [(0, "is busy"), (1, "is locked")])
def test_a_lock_that_is_stuck_is_an_outage_and_the_queue_goes_on(pair, waiter, outage):
    with pair[0].write(), pytest.raises(Unavailable, match=outage), pair[waiter].write(wait=0.05):
        pass
    with pair[waiter].write(wait=0.05) as connection:
        assert connection.exec_driver_sql("INSERT INTO turns VALUES (1)").rowcount == 1
