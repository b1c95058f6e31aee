"""Reads from a form which memories it showed, and at which versions."""

import re

from mimir.contract.errors import InvalidParams
from mimir.contract.limits import check_size
from mimir.memory.review.seen import Seen, Selection
from mimir.server.web.forms import Fields
from mimir.server.web.paging import PAGE_SIZE

LARGEST_ID = 2**62


def seen_in(form: Fields, prefix: str = "") -> Seen:
    return Seen(form.text(f"{prefix}path"), form.number(f"{prefix}version"), form.number(f"{prefix}id", 0, LARGEST_ID))


def selection_in(fields: Fields) -> Selection:
    """Each `selected` field holds one or more of `id-version`."""
    pairs = [re.fullmatch(r"([0-9]{1,17})-([0-9]{1,9})", each) for each in " ".join(fields.getlist("selected")).split()]
    if not all(pairs):
        raise InvalidParams("`selected` must come from a list of memories.")
    check_size("The selection", len(pairs), PAGE_SIZE, "memories")
    return {int(pair[1]): int(pair[2]) for pair in pairs if pair}
