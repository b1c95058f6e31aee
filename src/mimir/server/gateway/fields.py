"""Reads the fields of a JSON request, and refuses one of the wrong type by its place in the request."""

import codecs
from collections.abc import Iterable
from typing import Any, NoReturn

import msgspec

from mimir.access.audit import printable
from mimir.contract.errors import InvalidParams
from mimir.server.http.json_size import check_json_size
from mimir.spend.errors import BadField

Json = dict[str, Any]
NOT_JSON = (msgspec.DecodeError, UnicodeError, RecursionError)
decode_object = msgspec.json.Decoder(Json).decode
_LARGEST_COUNT = 10**9


def json_object(content: bytes) -> Json:
    """Decode a request's body."""
    check_json_size(content)
    try:
        return decode_object(content.removeprefix(codecs.BOM_UTF8))
    except NOT_JSON as error:
        raise InvalidParams(f"The body must be a JSON object in UTF-8: {error}.") from None


def refuse(field: str, problem: str) -> NoReturn:
    raise BadField(printable(field.lstrip("."), 200), problem)


def objects(items: object, field: str) -> Iterable[tuple[str, Json]]:
    """Yield each object of a list that may be absent, with its place."""
    if not isinstance(items, list | None):
        refuse(field, "must be a list.")
    for number, item in enumerate(items or ()):
        if type(item) is not dict:
            refuse(f"{field}[{number}]", "must be an object.")
        yield f"{field}[{number}]", item


def parts(content: object, field: str) -> Iterable[tuple[str, Json]]:
    """Like `objects`, for content that may also be plain text."""
    return () if content is None or type(content) is str else objects(content, field)


def section(fields: Json, name: str, where: str = "") -> Json:
    """Return a nested object, or an empty one if it is absent."""
    found = fields.get(name)
    if not isinstance(found, dict | None):
        refuse(f"{where}.{name}", "must be an object.")
    return found or {}


def count(value: object, field: str, least: int = 1) -> int | None:
    """Return a whole number that may be absent."""
    if value is None or (type(value) is int and least <= value <= _LARGEST_COUNT):
        return value
    refuse(field, f"must be a whole number from {least} to {_LARGEST_COUNT:,}.")
