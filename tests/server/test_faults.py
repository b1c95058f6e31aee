"""The short form of `python -m benchmarks.faults`. Each scenario asserts what must hold."""

from contextlib import nullcontext

import pytest

from tests.support.faults import bad_requests, kills, outages, replicas, sizes
from tests.support.postgres import Postgres


@pytest.fixture(scope="module")
def own_postgres():
    """These tests stop it and fill its disk."""
    with Postgres() as running:
        yield running


def test_two_replicas_behind_nginx(tmp_path, own_postgres):
    figures = replicas.replicas(tmp_path, own_postgres.new_database(), rounds=3)
    assert figures["writes found by the next search on the other replica"] == 48


def test_kills_lose_nothing(tmp_path, database_url):
    assert kills.kills(tmp_path, database_url, count=4)["acknowledged calls"] >= 4


def test_a_postgresql_restart(tmp_path, own_postgres):
    assert "unavailable" in outages.postgresql_restart(tmp_path, own_postgres)["message"]


@pytest.mark.parametrize("on_postgresql", [False, True], ids=["sqlite", "postgresql"])
def test_a_full_disk(tmp_path, own_postgres, on_postgresql):
    figures = outages.full_disk(tmp_path, own_postgres if on_postgresql else None)
    assert "out of disk space" in figures["message"] or figures["method"] != "tmpfs"


def test_a_file_that_may_not_grow(tmp_path, monkeypatch):
    """What the script does in place of a full disk where it may not mount one."""
    monkeypatch.setattr(outages, "_small_disk", nullcontext)
    assert outages.full_disk(tmp_path)["method"].startswith("file size limit")


def test_a_locked_file(tmp_path):
    assert "The database is" in outages.locked_file(tmp_path)["message"]


def test_many_projects_stay_under_the_cap(tmp_path):
    assert sizes.many_projects(tmp_path, None, projects=80, cap_mb=1)["most indexes loaded"] > 1


def test_a_large_project_stays_under_the_cap(tmp_path):
    assert sizes.large_project(tmp_path, None, memories=3000, cap_mb=48)["index memory, MiB"] > 1


def test_bad_requests_stall_nobody(tmp_path):
    assert bad_requests.bad_requests(tmp_path, None, repeats=2)["other client's rounds, none failed"] > 10
