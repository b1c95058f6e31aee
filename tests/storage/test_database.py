"""How outages are told from bugs, pooled connections, and a process that a migration has left behind."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import exc

from mimir.contract.errors import Unavailable
from mimir.storage.database import MIGRATION_LOCK
from tests.storage.dumps import database_of
from tests.support.harness import Server, fails, request
from tests.support.pgbouncer import pgbouncer


@pytest.mark.parametrize("column", ["nothing", "lock_owner", "full_space"])
def test_a_wrong_statement_is_not_an_outage(any_server, column):
    with pytest.raises(exc.DBAPIError, match=column), any_server.services.database.read() as connection:
        connection.exec_driver_sql(f"SELECT {column} FROM users")


@pytest.mark.parametrize(
    ("state", "message", "outage"),
    [
        ("58030", "could not write block 7", "is unavailable"),
        ("53100", "konnte Block 7 nicht schreiben", "is out of disk space"),
        ("55P03", "Zeitüberschreitung einer Sperre", "is locked"),
        ("53300", "the namespace is full of clients", "is unavailable"),
        ("25006", "a standby", "is read-only"),
    ],
)
def test_an_outage_is_named_by_its_code(shared_servers, state, message, outage):
    database = shared_servers("postgresql").services.database
    with pytest.raises(Unavailable, match=outage), database.write() as connection:
        connection.exec_driver_sql(f"DO $$ BEGIN RAISE '{message}' USING ERRCODE = '{state}'; END $$")


def test_behind_pgbouncer_in_transaction_mode(tmp_path, postgres):
    with pgbouncer(postgres) as url, Server(tmp_path, database_url=url, embedding_model="none") as server:
        agent = server.agent()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda number: agent.write(path=f"n{number}", body=f"walrus{number}"), range(60)))
        assert (len(agent.paths()), agent.found("walrus41")[0]) == (60, "n41")
        server.cli("backup", tmp_path / "backup.gz")


def test_a_process_stops_once_a_newer_one_has_migrated(tmp_path, database_url):
    with Server(tmp_path, database_url=database_url, embedding_model="none") as old, database_of(old) as database:
        agent = old.agent()
        agent.write(path="before", body="Stored by the old version.")

        def write_during_the_migration():
            with fails("unavailable"):
                agent.write(path="during", body="Begun before the migration had committed.")

        with ThreadPoolExecutor(1) as pool:
            with database.write() as connection:
                database.serialize(connection, MIGRATION_LOCK)
                connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
                writing = pool.submit(write_during_the_migration)
                with pytest.raises(TimeoutError):
                    writing.result(0.3)
            writing.result()
        with fails("unavailable", "format 9999.*restart"):
            agent.write(path="after", body="Refused.")
        with fails("unavailable", "format 9999"):
            agent.read(path="before")
        assert request(old.port, "GET", "/health")[0] == 503
        with database.read() as connection:
            assert connection.exec_driver_sql("SELECT path FROM memories").scalars().all() == ["before"]
