from contextlib import closing

from sqlalchemy import select

from mimir.storage import schema
from mimir.storage.database import connect
from mimir.storage.tables.memory import memories


def test_postgresql_plans_each_read_for_the_table_as_it_is_now(postgres):
    with closing(connect(postgres.new_database())) as database:
        schema.migrate(database)
        with database.read() as connection:
            for memory_id in range(30):
                connection.execute(select(memories).where(memories.c.id == memory_id)).all()
            assert connection.exec_driver_sql("SELECT name FROM pg_prepared_statements").all() == []
