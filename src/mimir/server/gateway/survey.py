"""What the three APIs share in checking a request: only what is known passes, and its cost must have a bound."""

import codecs
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NoReturn

import msgspec

from mimir.access.audit import printable
from mimir.contract.errors import InvalidParams
from mimir.server.http.json_size import check_json_size
from mimir.spend.errors import BadField

Json = dict[str, Any]
# A token is at least a byte of the request. These allow for what providers add that is not in it.
TEMPLATE_TOKENS = 256
TOOL_PROMPT_TOKENS = 1024
BUILT_IN_TOOL_TOKENS = 8192
_MOST_OUTPUT_TOKENS = 10**9
_ASCII = bytes(range(128))
_decode_object = msgspec.json.Decoder(Json).decode


class Survey:
    """Gathers the bounds of one request while it is checked."""

    def __init__(self, *, is_paid: bool, is_local: bool, provider: str, image_tokens: int) -> None:
        self.is_paid = is_paid
        self.is_local = is_local
        self.provider = provider
        self._image_tokens = image_tokens
        self.added_tokens = TEMPLATE_TOKENS  # to the request's size in bytes
        self.output_tokens: int | None = None  # the caller's own limit
        self.least_output_tokens = 1
        self.choices = 1
        self.service_tier: str | None = None
        self.is_fast = False
        self.is_in_us = False
        self.referred_tools: list[str] = []
        self.writes_cache = True
        self.hides_usage = False  # the caller did not ask for the chunk that carries it

    def unbounded(self, field: str, why: str) -> None:
        """Lets it through only to a model that costs nothing."""
        if self.is_paid:
            refuse(field, f"{why}, so the cost of this call cannot be bounded.")

    def image(self, url: object, field: str, detail: object = None) -> None:
        if isinstance(url, str) and url.startswith("data:image/"):
            self.inline_image(url)
        else:
            self.link(url, field)
            self.added_tokens += self._image_tokens
        if detail == "original":
            self.unbounded(field, 'an image with detail "original" is billed by its size')

    def inline_image(self, data: object) -> None:
        self.added_tokens += self._image_tokens - (len(data) if isinstance(data, str) else 0)

    def link(self, url: object, field: str) -> None:
        if self.is_local:
            refuse(field, "a local model would fetch this from inside the server's network. Send the data inline.")
        if not (isinstance(url, str) and url.startswith(("https://", "http://"))):
            refuse(field, "must be an http(s) address, or inline data of the right type.")

    def tools(self, tools: object, field: str) -> Iterator[tuple[str, Json]]:
        if tools:
            self.added_tokens += TOOL_PROMPT_TOKENS
        return objects(tools, field)


def most_tokens(encoded: bytes) -> int:
    """One for each byte that the model may see: JSON gets a space after its commas, and some tokenizers apply NFKC."""
    tokens = len(encoded) + encoded.count(b",")
    rest = "" if encoded.isascii() else encoded.translate(None, _ASCII).decode()
    if not unicodedata.is_normalized("NFKC", rest):
        for character, times in Counter(rest).items():
            tokens += times * max(0, len(unicodedata.normalize("NFKC", character).encode()) - len(character.encode()))
    return tokens


def json_object(content: bytes) -> Json:
    check_json_size(content)
    try:
        return _decode_object(content.removeprefix(codecs.BOM_UTF8))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InvalidParams(f"The body must be a JSON object in UTF-8: {error}.") from None


def refuse(field: str, problem: str) -> NoReturn:
    raise BadField(printable(field, 200), problem)


def refuse_stored(field: str) -> NoReturn:
    refuse(field, "refers to state stored at the provider, whose account all callers share. Send the content itself.")


def refuse_type(field: str) -> NoReturn:
    refuse(
        f"{field}.type",
        "the gateway does not pass this type. It passes text, images and tools that the caller runs, "
        "since nothing bounds the cost of what runs at the provider.",
    )


def refuse_set(fields: Mapping[str, Any], names: Collection[str], where: str = "") -> None:
    """Refuses each of these references that is in use."""
    for name in names:
        if fields.get(name):
            refuse_stored(f"{where}.{name}".lstrip("."))


def only_known(fields: Json, known: frozenset[str], where: str = "") -> None:
    if known.issuperset(fields):
        return
    for name, value in fields.items():
        if name not in known and value is not None:
            refuse(f"{where}.{name}".lstrip("."), "the gateway does not pass this field.")


def objects(items: object, field: str) -> Iterator[tuple[str, Json]]:
    """Each object of a list that may be absent, with its place."""
    if not isinstance(items, list | None):
        refuse(field, "must be a list.")
    for number, item in enumerate(items or ()):
        if not isinstance(item, dict):
            refuse(f"{field}[{number}]", "must be an object.")
        yield f"{field}[{number}]", item


def parts(content: object, field: str) -> Iterator[tuple[str, Json]]:
    """As `objects`, for content that may be plain text."""
    return iter(()) if isinstance(content, str) else objects(content, field)


def section(fields: Json, name: str, where: str = "") -> Json:
    """An object that may be absent."""
    found = fields.get(name)
    if not isinstance(found, dict | None):
        refuse(f"{where}.{name}".lstrip("."), "must be an object.")
    return found or {}


def count(value: object, field: str, least: int = 1) -> int | None:
    if value is None or (type(value) is int and least <= value <= _MOST_OUTPUT_TOKENS):
        return value
    refuse(field, f"must be a whole number from {least} to {_MOST_OUTPUT_TOKENS:,}.")
