"""Statements that are compiled once and run on the driver's own cursor.

SQLAlchemy's work for one execution takes several times as long as a small SQLite statement. That matters only on a
model call's path, where a caller waits for about ten of them.
"""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

from sqlalchemy import ClauseElement, Connection, exc


class Prepared:
    """Takes and gives only integers, text and nulls, since no type converts them. Rows are plain tuples.

    An INSERT or UPDATE sets the columns that its first parameters name, so name the same ones each time.
    """

    def __init__(self, statement: ClauseElement) -> None:
        self._statement = statement
        self._compiled: dict[str, tuple[str, dict[str, Any], Sequence[str] | None]] = {}  # by dialect

    def rows(self, connection: Connection, values: Mapping[str, Any]) -> list[Any]:
        return self.run(connection, [values])

    def run(self, connection: Connection, each: Sequence[Mapping[str, Any]]) -> list[Any]:
        """Runs the statement for each set of parameters, and gives the rows of a query."""
        dialect = connection.dialect
        if dialect.name not in self._compiled:
            compiled: Any = self._statement.compile(dialect=dialect, column_keys=list(each[0]))
            constants = {name: bind.value for bind, name in compiled.bind_names.items() if not bind.required}
            self._compiled[dialect.name] = str(compiled), constants, compiled.positiontup
        sql, constants, order = self._compiled[dialect.name]
        named = [{**constants, **values} for values in each]
        parameters: list[Any] = named if order is None else [[values[name] for name in order] for values in named]
        try:
            with closing(connection.connection.cursor()) as cursor:
                if len(parameters) == 1:
                    cursor.execute(sql, parameters[0])
                else:
                    cursor.executemany(sql, parameters)
                return list(cursor.fetchall()) if cursor.description else []
        except dialect.loaded_dbapi.Error as error:
            raise exc.DBAPIError.instance(sql, None, error, dialect.loaded_dbapi.Error, dialect=dialect) from error
