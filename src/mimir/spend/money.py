"""Microdollars as people write them."""

import re
from collections.abc import Callable, Iterable
from functools import partial

from mimir.contract.errors import InvalidParams

MOST = 10**15  # a billion dollars: sums of such amounts still fit a 64-bit column
_AMOUNT = re.compile(r"\$?([0-9]{0,9})(?:\.([0-9]{0,6}))?")


def from_dollars(text: str) -> int:
    found = _AMOUNT.fullmatch(text.strip())
    if not found or not (found[1] or found[2]):
        raise InvalidParams("Give dollars as a plain number under a billion with at most six decimals, such as 12.50.")
    return int(found[1] + (found[2] or "").ljust(6, "0"))


def dollars(microdollars: int, least_decimals: int = 2) -> str:
    """Writes an amount exactly, with no needless zeros."""
    whole, fraction = divmod(microdollars, 1_000_000)
    return f"${whole:,}.{f'{fraction:06}'.rstrip('0').ljust(least_decimals, '0')}"


def plain_dollars(microdollars: int) -> str:
    """Writes an amount as a number that a spreadsheet reads."""
    return f"{microdollars // 1_000_000}.{microdollars % 1_000_000:06}"


def exact_column(amounts: Iterable[int]) -> Callable[[int], str]:
    """A format that is exact for all these amounts, and gives each the same number of decimals."""
    return partial(dollars, least_decimals=max((len(dollars(each).partition(".")[2]) for each in amounts), default=2))


def rounded_column(amounts: Iterable[int]) -> Callable[[int], str]:
    """A format for totals: cents once the largest is a dollar, and more decimals below that."""
    largest = max(amounts, default=0)
    decimals = 2 if largest >= 1_000_000 else 4 if largest >= 10_000 else 6
    unit = 10 ** (6 - decimals)

    def show(amount: int) -> str:
        rounded = (amount + unit // 2) // unit * unit
        return f"<{dollars(unit, decimals)}" if amount and not rounded else dollars(rounded, decimals)

    return show


MONEY_FORMATS = {"dollars": dollars, "exact_column": exact_column, "rounded_column": rounded_column}
