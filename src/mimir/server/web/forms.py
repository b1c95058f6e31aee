"""What a browser sent: a query string or a form."""

import re
from collections.abc import Collection
from datetime import datetime
from io import BytesIO
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl

import msgspec
import python_multipart
from python_multipart.multipart import Field, File
from starlette.datastructures import ImmutableMultiDict

from mimir.contract.arguments import MAX_INT
from mimir.contract.errors import InvalidParams
from mimir.contract.limits import UPLOAD_NOTES, check_size

Shape = TypeVar("Shape")
Choice = TypeVar("Choice", bound=str)
_MOST_FIELDS = 2000


class Fields(ImmutableMultiDict[str, str]):
    def text(self, name: str) -> str:
        """Without outer white space; empty if it was not sent."""
        return self.get(name, "").strip()

    def number(self, name: str, default: int = 0, most: int = MAX_INT) -> int:
        if not (text := self.text(name)):
            return default
        if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) <= most):
            raise InvalidParams(f"`{name}` must be a whole number from 0 to {most:,}.")
        return int(text)

    def moment(self, name: str) -> datetime | None:
        """A date, or a date and time, in UTC."""
        try:
            return datetime.fromisoformat(self.text(name)) if self.text(name) else None
        except ValueError:
            raise InvalidParams(f"`{name}` must be a time such as 2026-04-10T09:30.") from None

    def position(self, name: str) -> tuple[int, int] | None:
        """Where a page of a list that runs newest first ended: `time-id`."""
        if found := re.fullmatch(r"([0-9]{1,17})-([0-9]{1,17})", self.text(name)):
            return int(found[1]), int(found[2])
        if self.text(name):
            raise InvalidParams(f"`{name}` must come from a link to the next page.")
        return None

    def choice(self, name: str, choices: Collection[Choice], default: Choice | None = None) -> Choice:
        for choice in choices:
            if choice == (self.text(name) or default):
                return choice
        raise InvalidParams(f"`{name}` must be one of: {', '.join(choices)}.")


class Upload(NamedTuple):
    name: str
    data: bytes


def checked(shape: type[Shape], values: dict[str, Any]) -> Shape:
    """Text fields as a typed value, within the bounds that its type declares."""
    try:
        return msgspec.convert(values, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InvalidParams(f"{str(error).replace('$.', '')}.") from None


def parse_fields(encoded: bytes) -> Fields:
    try:
        pairs = parse_qsl(encoded.decode(errors="replace"), keep_blank_values=True, max_num_fields=_MOST_FIELDS)
    except ValueError:
        raise InvalidParams(f"The form has more than {_MOST_FIELDS:,} fields.") from None
    return _fields(pairs)


def parse_form(content_type: str, body: bytes) -> tuple[Fields, list[Upload]]:
    if not content_type.startswith("multipart/form-data"):
        return parse_fields(body), []
    pairs: list[tuple[str, str]] = []
    uploads: list[Upload] = []

    def on_field(field: Field) -> None:
        pairs.append((_text(field.field_name), _text(field.value)))
        check_size("The form", len(pairs), _MOST_FIELDS, "fields")

    def on_file(file: File) -> None:
        file.file_object.seek(0)
        uploads.append(Upload(_text(file.file_name), file.file_object.read()))
        check_size("The upload", len(uploads), UPLOAD_NOTES, "files or more")

    try:
        python_multipart.parse_form({"Content-Type": content_type.encode()}, BytesIO(body), on_field, on_file)
    except ValueError:
        raise InvalidParams("The form did not arrive whole. Send it again.") from None
    return _fields(pairs), [upload for upload in uploads if upload.name]  # an empty file box is sent with no name


def _text(data: bytes | None) -> str:
    return (data or b"").decode(errors="replace")


def _fields(pairs: list[tuple[str, str]]) -> Fields:
    if any("\0" in value for _, value in pairs):
        raise InvalidParams("A field holds a NUL character, which text cannot.")
    # Browsers send every line break of a text area as CRLF.
    return Fields([(name, value.replace("\r\n", "\n")) for name, value in pairs])
