from contextlib import closing

import pytest
from sqlalchemy import bindparam, func, insert, select

from mimir.contract.errors import Unavailable
from mimir.storage import schema
from mimir.storage.database import connect, sqlite_url
from mimir.storage.prepared import Prepared
from mimir.storage.tables.spend import lane_health

ADD = Prepared(insert(lane_health))
FIND = Prepared(
    select(lane_health.c.lane, func.coalesce(lane_health.c.degraded_until, 7)).where(
        lane_health.c.failures.between(bindparam("least"), bindparam("least") + 1)
    )
)


def test_a_prepared_statement_is_part_of_its_transaction(tmp_path, database_url):
    odd = "'%(lane)s ?\"é"
    with closing(connect(database_url or sqlite_url(tmp_path / "mimir.db"))) as database:
        schema.migrate(database)
        with database.write() as connection:
            ADD.run(connection, [{"lane": odd, "failures": 1}, {"lane": "b", "failures": 3}])
        with pytest.raises(ZeroDivisionError), database.write() as connection:
            ADD.run(connection, [{"lane": "undone", "failures": 2}])
            raise ZeroDivisionError
        with database.read() as connection:
            assert FIND.rows(connection, {"least": 1}) == [(odd, 7)]


def test_a_lost_connection_is_an_outage_and_the_next_transaction_works(postgres):
    with closing(connect(postgres.new_database())) as database:
        schema.migrate(database)
        with pytest.raises(Unavailable), database.write() as connection:
            Prepared(select(func.pg_terminate_backend(func.pg_backend_pid()))).rows(connection, {})
        with database.write() as connection:
            assert FIND.rows(connection, {"least": 1}) == []
