"""Bring a price table up to date from a copy of LiteLLM's. Nothing else in the library downloads prices."""

import os
import re
import uuid
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from mimir.errors import PriceTableError
from mimir.pricing.rates import MILLION
from mimir.pricing.table import BUNDLED, CAPABILITY_FIELDS, RATE_FIELD, SOURCE_KEY, Row, Table

UPSTREAM = "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json"
_NOTICE = "Trimmed from LiteLLM's price table. Copyright (c) 2023 Berri AI, MIT licence: see prices.LICENSE."
_MODES = (None, "chat", "responses", "completion", "embedding")
_DEAREST_RATE = 10_000 * MILLION  # for a million tokens: many times that of the dearest model
_KEPT = {
    *CAPABILITY_FIELDS,
    "deprecation_date",
    "web_search_billing_unit",
    "alias_of",
    "aliases",
    "input_cost_per_request",
    "litellm_provider",
    "max_input_tokens",
    "max_output_tokens",
    "provider_specific_entry",
    "search_context_cost_per_query",
    "tiered_pricing",
}


class Refreshed(msgspec.Struct, frozen=True):
    """How many models a refresh added, changed, left alone, and kept though the source dropped them."""

    added: int
    changed: int
    unchanged: int
    retired: int


def refresh(source: str = UPSTREAM, path: str | os.PathLike[str] = BUNDLED, *, origin: str | None = None) -> Refreshed:
    """Merge the table at `source`, a URL or a file, into the one at `path`. A failure changes nothing.

    A new file starts from the bundled table. `origin` is recorded as where the prices came from.
    """
    now = datetime.now(UTC)
    fresh = {key: row for key, full in _read(source).rows().items() if (row := _trim(key, full, now))}
    checked = Table(msgspec.json.encode(fresh), _shown(source))
    rates = {key: checked.find(key).rates for key in fresh}
    for key, name, rate in ((model, *pair) for model, named in rates.items() for pair in named.items()):
        if rate > _DEAREST_RATE:
            raise PriceTableError(
                f"{_shown(source)} prices the {name} of {key} at ${rate / MILLION**2:,g} a token, which no model "
                "costs. The format is in dollars for one token, not for a million."
            )
    if not any(rates.values()):
        raise PriceTableError(f"{_shown(source)} is not a price table: it prices no model")

    target = Path(path).resolve()
    start = next((file for file in (target, Path(BUNDLED)) if file.exists()), None)
    old = Table.open(start).rows() if start else {}
    old.pop(SOURCE_KEY, None)
    about = {"notice": _NOTICE, "origin": origin or Path(_shown(source)).name, "date": now.date()}
    _write(target, {SOURCE_KEY: about} | dict(sorted((old | fresh).items())))
    unchanged = sum(old.get(key) == row for key, row in fresh.items())
    added = len(fresh.keys() - old.keys())
    return Refreshed(added, len(fresh) - added - unchanged, unchanged, len(old.keys() - fresh.keys()))


def _shown(source: str) -> str:
    """A URL without its login and query, which may hold secrets."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", source)


def _read(source: str) -> Table:
    if not source.startswith(("http://", "https://")):
        return Table.open(source)
    import httpx2

    try:
        response = httpx2.get(source, follow_redirects=True, timeout=60)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise PriceTableError(f"cannot fetch {_shown(source)}: {error}") from None
    if not response.is_success:
        raise PriceTableError(f"cannot fetch {_shown(source)}: status {response.status_code}")
    return Table.decode(response.content, _shown(source))


def _trim(key: str, row: Row, now: datetime) -> Row:
    if key == "sample_spec" or row.get("mode") not in _MODES:
        return {}
    try:
        for change in sorted(row.get("scheduled_pricing") or (), key=lambda change: change["effective_at"]):
            if datetime.fromisoformat(change["effective_at"]) <= now:
                row = row | change
    except (LookupError, TypeError, ValueError) as error:
        raise PriceTableError(f"the scheduled_pricing of {key} is malformed ({error})") from None
    return {
        field: value
        for field, value in row.items()
        if (field in _KEPT and value is not False) or RATE_FIELD.fullmatch(field)
    }


def _write(target: Path, rows: dict[str, Row]) -> None:
    """Write one row a line, so that a refresh reads well as a diff."""
    lines = (msgspec.json.encode({key: row}, order="sorted")[1:-1] for key, row in rows.items())
    draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            file.write(b"{\n" + b",\n".join(lines) + b"\n}\n")
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise PriceTableError(f"cannot write {target}: {error.strerror}") from None
