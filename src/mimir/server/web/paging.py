"""Pages of a list that is short enough to hold whole."""

from collections.abc import Sequence
from typing import TypeVar

from mimir.server.web.page import Visit

Item = TypeVar("Item")
PAGE_SIZE = 50


def page_of(visit: Visit, items: Sequence[Item]) -> tuple[Sequence[Item], int | None]:
    """The page that the query's `after` asks for, and the `after` of the next one."""
    start = visit.query.number("after")
    return items[start : start + PAGE_SIZE], start + PAGE_SIZE if start + PAGE_SIZE < len(items) else None
