"""The database goes away under a running server, and comes back."""

import shutil
import sqlite3
import subprocess
import tempfile
import time
from concurrent.futures import wait
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from tests.support.faults.writers import Team, new_word
from tests.support.harness import Server, ToolError, fails, request, unique, wait_until

PROMPT_SECONDS = 10  # a bound for a busy machine; the figure is reported


def postgresql_restart(folder, postgres, mode="immediate"):
    """`immediate` skips the checkpoint, so PostgreSQL comes back through crash recovery."""

    @contextmanager
    def stopped(server):
        postgres.stop(mode)
        try:
            assert request(server.port, "GET", "/health")[0] == 503
            yield
        finally:
            postgres.start()

    with Server(folder, database_url=postgres.new_database(), embedding_model="none") as server:
        return _survive(server, stopped, reads_go_on=False)


def locked_file(folder):
    @contextmanager
    def locked(server):
        path = server.services.settings.sqlite_path
        with closing(sqlite3.connect(path, isolation_level=None, timeout=60)) as other_program:
            other_program.execute("BEGIN EXCLUSIVE")
            yield

    with Server(folder, embedding_model="none") as server:
        return _survive(server, locked)


def full_disk(folder, postgres=None):
    """PostgreSQL keeps its tables on the small disk and its write-ahead log elsewhere."""
    with _small_disk() as disk:
        if not disk:
            with Server(folder, embedding_model="none") as server:
                return _survive(server, _no_room_to_grow) | {"method": "file size limit, SQLite"}

        @contextmanager
        def filled(_):
            ballast = disk / "ballast"
            with suppress(OSError), ballast.open("wb", buffering=0) as file:
                while file.write(bytes(4096)):
                    pass
            yield
            ballast.unlink()

        with (
            _database_on(disk, postgres) as place,
            Server(folder, embedding_model="none", **place) as server,
        ):
            return _survive(server, filled) | {"method": "tmpfs"}


def _survive(server, fault, *, reads_go_on=True):
    team, probe = Team(server), server.agent()
    probe.write(path="before", body="Written before the fault.")
    with team.writing() as writers, fault(server):
        assert not wait(writers, timeout=120).not_done, "the fault did not stop the writers"
        started = time.monotonic()
        with fails("unavailable") as refusal:  # too large for any room left in a page
            probe.write(path="during", body=" ".join(new_word() for _ in range(20_000)))
        refused_after = time.monotonic() - started
        assert refused_after < PROMPT_SECONDS
        if reads_go_on:
            assert probe.found("written") == ["before"]
    started = time.monotonic()

    def resumed():
        with suppress(ToolError):
            return probe.write(path="after", body="Written after the fault.")

    wait_until(resumed, "service to resume", PROMPT_SECONDS)
    resumed_after = time.monotonic() - started
    assert (probe.paths(), server.process.poll()) == (["after", "before"], None)
    team.check(whole=True)
    with team.writing():
        pass
    team.check(whole=True)
    team.check_search()
    return {
        "message": str(refusal.value),
        "seconds to refuse": round(refused_after, 2),
        "seconds to resume": round(resumed_after, 2),
    }


@contextmanager
def _small_disk():
    """None where this user may not mount."""
    with tempfile.TemporaryDirectory(prefix="mimir-disk-") as disk:
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", disk], capture_output=True).returncode:
            yield None
            return
        try:
            yield Path(disk)
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)


@contextmanager
def _database_on(disk, postgres):
    """The settings for a database whose files are there."""
    if not postgres:
        yield {"data_dir": str(disk / "data")}
        return
    (tables := disk / "tables").mkdir()
    shutil.chown(tables, postgres.folder.owner())
    url, space = postgres.new_database(), unique("space")
    server_url, _, name = url.rpartition("/")
    with psycopg.connect(f"{server_url}/postgres", autocommit=True) as admin:
        admin.execute(f"CREATE TABLESPACE {space} LOCATION '{tables}'")
        admin.execute(f"ALTER DATABASE {name} SET TABLESPACE {space}")
        try:
            yield {"database_url": url}
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
            admin.execute(f"DROP TABLESPACE {space}")


@contextmanager
def _no_room_to_grow(server):
    process = psutil.Process(server.process.pid)
    before = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (4096, before[1]))
    yield
    process.rlimit(psutil.RLIMIT_FSIZE, before)
