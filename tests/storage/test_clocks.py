"""A wrong clock locks nobody out and erases nothing."""

import random
from contextlib import suppress

import pytest
from sqlalchemy import select

from mimir.access.caller import CONSOLE
from mimir.access.logins import Logins
from mimir.access.rate_limit import RateLimit
from mimir.contract.errors import RateLimited, Unauthorized
from mimir.memory.store.retention import apply_retention
from mimir.server.services import Services
from mimir.server.settings import Settings
from mimir.storage import clock, counters, trusted_time
from mimir.storage.tables.access import audit
from mimir.storage.tables.memory import passages
from mimir.storage.trusted_time import LONGEST_TICK, trusted_now
from tests.support.clocks import WrongClock, let_days_pass, step_clock
from tests.support.harness import Server, fails, wait_until


@pytest.fixture
def services(tmp_path):
    with Services(Settings(data_dir=str(tmp_path), embedding_model="none")) as opened:
        yield opened


def audited_tools(database):
    with database.read() as connection:
        return set(connection.scalars(select(audit.c.tool)))


def test_a_clock_set_back_locks_no_key_out(tmp_path):
    wrong = WrongClock(tmp_path)
    with Server(tmp_path, env=wrong.env, embedding_model="none", rate_limit=3) as server:
        agent = server.agent()
        for hours_back in (0, 2, 5000):
            wrong.set_offset(-hours_back * clock.HOUR)
            for _ in range(3):
                agent.tree()
            with fails("rate_limited", r"Retry in \d\d? s"):
                agent.tree()


def test_a_clock_set_back_locks_no_key_out_after_a_restart(services, monkeypatch):
    RateLimit(services.database, 1).spend(7)
    with pytest.raises(RateLimited):
        RateLimit(services.database, 1).spend(7)
    step_clock(monkeypatch, -2 * clock.HOUR)
    RateLimit(services.database, 1).spend(7)


def test_a_clock_set_back_does_not_stretch_the_throttle_on_sign_in(services, monkeypatch):
    logins = Logins(services.audit)
    with pytest.raises(RateLimited):
        for _ in range(100):
            with suppress(Unauthorized):
                logins.sign_in("admin", "a wrong password", "here")
    step_clock(monkeypatch, -2 * clock.HOUR)
    with pytest.raises(Unauthorized):
        logins.sign_in("admin", "a wrong password", "here")


def test_replicas_whose_clocks_differ_share_one_window(shared_servers, monkeypatch):
    database = shared_servers("postgresql").services.database
    for count, step in enumerate([0, 3 * clock.HOUR, -6 * clock.HOUR], 1):
        step_clock(monkeypatch, step)
        with database.write() as connection:
            used, window_end = counters.add(database, connection, "skewed", 1, clock.HOUR)
        assert used == count and 0 < window_end - clock.now() <= clock.HOUR


def test_a_turn_taken_under_a_clock_that_ran_ahead_holds_no_later_one_off(services, monkeypatch):
    step_clock(monkeypatch, 400 * clock.DAY)
    assert [counters.take_turn(services.database, "chore", clock.HOUR) for _ in range(2)] == [True, False]
    step_clock(monkeypatch, -400 * clock.DAY)
    assert counters.take_turn(services.database, "chore", clock.HOUR)


def test_a_lease_taken_under_a_clock_that_ran_ahead_is_over(server):
    agent = server.agent()
    agent.write(path="leased", body="Credentials expire after ninety days.")
    newest = select(passages.c.id).order_by(passages.c.id.desc()).limit(1).scalar_subquery()
    with server.services.database.write() as connection:
        held = passages.update().where(passages.c.id == newest)
        assert connection.execute(held.values(vector=None, leased_until=clock.now() + clock.DAY)).rowcount
    server.wait_for_vectors()


def test_a_start_with_the_clock_far_ahead_erases_nothing(tmp_path, database_url, monkeypatch):
    wrong = WrongClock(tmp_path)
    server = Server(tmp_path, env=wrong.env, database_url=database_url, embedding_model="none")
    with server:
        agent = server.agent()
        for path in ("wanted", "unwanted"):
            agent.write(path=path, body="Deleted today.")
            agent.delete(path=path)
    with server.services.database.write() as connection:  # so that the next start runs retention on either database
        connection.exec_driver_sql("DELETE FROM counters WHERE name = 'chore:retention'")
    wrong.set_offset(400 * clock.DAY)
    with server:
        database = server.services.database

        def has_read_the_clock():
            with database.read() as connection:
                readings = connection.exec_driver_sql("SELECT used FROM counters WHERE name = 'time:last_reading'")
                return (readings.scalar() or 0) > clock.now() + clock.DAY

        wait_until(has_read_the_clock, "retention")
        with monkeypatch.context() as patch:  # and one run that is known to have ended
            step_clock(patch, 400 * clock.DAY)
            apply_retention(database)
        wrong.set_offset(0)
        assert agent.restore(path="wanted") and "memory_delete" in audited_tools(database)
        let_days_pass(monkeypatch, database, 31)
        apply_retention(database)
        with fails("not_found"):
            agent.restore(path="unwanted")


def test_what_was_written_under_a_clock_far_behind_is_kept_when_it_is_corrected(services, monkeypatch):
    apply_retention(services.database)
    step_clock(monkeypatch, -400 * clock.DAY)
    services.users.add(CONSOLE, "ann")  # as a command does, with no server running
    step_clock(monkeypatch, 400 * clock.DAY)
    for _ in range(2):
        apply_retention(services.database)
        assert "user_add" in audited_tools(services.database)


@pytest.mark.parametrize("seed", range(3))
def test_trusted_time_ignores_wrong_clocks_and_accepts_a_real_gap(services, monkeypatch, seed):
    monkeypatch.setattr(trusted_time, "PROBATION", probation := 3 * clock.DAY)
    dice, true_time, error = random.Random(seed), clock.now(), 0
    monkeypatch.setattr(clock, "now", lambda: true_time + error)
    trusted_now(services.database)
    for _ in range(60):
        true_time += clock.HOUR
        error = dice.choice([0, 0, error, dice.randint(-400, 400) * clock.DAY])
        assert trusted_now(services.database) <= min(clock.now(), true_time + LONGEST_TICK)
    true_time, error = true_time + 90 * clock.DAY, 0  # the server was off
    for _ in range(2 * probation // LONGEST_TICK + 2):
        true_time += LONGEST_TICK
        trusted = trusted_now(services.database)
    assert trusted == true_time


def test_a_memory_written_under_a_clock_that_ran_ahead_gives_way_to_its_correction(tmp_path):
    wrong = WrongClock(tmp_path)
    wrong.set_offset(400 * clock.DAY)
    with Server(tmp_path, env=wrong.env, embedding_model="none") as server:
        agent = server.agent()
        agent.write(path="n/1", body="The port is 8443")
    with Server(tmp_path, embedding_model="none") as server:
        agent = agent.at(port=server.port)
        agent.write(path="n/2", body="The port is now 9443")
        assert agent.found("the port") == ["n/2", "n/1"]
