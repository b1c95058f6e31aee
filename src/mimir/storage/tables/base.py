"""The metadata, column types and shorthands that the tables share."""

import secrets
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Text,
    text,
)

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_uq",
        "ix": "%(table_name)s_%(column_0_N_name)s_ix",
    }
)

Id = BigInteger().with_variant(Integer, "sqlite")
Time = BigInteger()
# Byte order on both databases, so that a prefix is a range and pages come in one order.
Sorted = Text().with_variant(Text(collation="C"), "postgresql")


def required(name: str, type_: Any, **options: Any) -> Column[Any]:
    return Column(name, type_, nullable=False, **options)


def reference(name: str, table: str, **options: Any) -> Column[Any]:
    return Column(name, Id, ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False, **options)


def identity() -> Column[Any]:
    return Column("id", Id, primary_key=True)


def partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


def new_epoch() -> str:
    return secrets.token_hex(8)
