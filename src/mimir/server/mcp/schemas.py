"""The tools as models see them, and their arguments as clients really send them."""

from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from mimir.access.audit import printable
from mimir.contract.arguments import CLIENT_ONLY, MAX_INT, Arguments
from mimir.contract.errors import InvalidParams
from mimir.memory.tools import TOOLS
from mimir.server.http.json_size import check_json_size
from mimir.server.mcp.replies import Json

_UNSET: tuple[object, ...] = (None, "", "null", [])
_VERBATIM = ("find", "replace")
_JSON_TYPES = {inspect.StrType: "string", inspect.BoolType: "boolean", inspect.IntType: "integer"}


@cache
def listed_tools() -> list[Json]:
    return [
        {
            "name": name,
            "description": tool.description,
            "inputSchema": _schema(inspect.type_info(tool.arguments)),
            "annotations": {
                "readOnlyHint": tool.effect == "reads",
                "destructiveHint": tool.effect == "writes",  # each can replace or retire what is stored
                "idempotentHint": tool.is_idempotent,
                "openWorldHint": False,
            },
        }
        for name, tool in TOOLS.items()
        if tool.description
    ]


def parse_arguments(tool: str, sent: object) -> Arguments:
    """Takes an unset option for absent, and JSON in a string for the number, list or object that it spells."""
    shape = TOOLS[tool].arguments
    sent = _from_json(sent) if isinstance(sent, str) else sent
    if not isinstance(sent, dict) and sent not in _UNSET:
        raise InvalidParams(f"The arguments of {tool} must be a JSON object.")
    fields = _fields(shape)
    values = {}
    for name, value in sent.items() if isinstance(sent, dict) else ():
        if name not in fields:
            if value in _UNSET:
                continue
            offered = [known for known in fields if known not in CLIENT_ONLY]
            close = get_close_matches(name[:60], offered, 1)
            advice = f"Did you mean `{close[0]}`?" if close else f"It takes: {', '.join(offered) or 'none'}."
            raise InvalidParams(f"{tool} has no argument `{printable(name, 60)}`. {advice}")
        is_required, schema = fields[name]
        value = _from_json(value) if isinstance(value, str) and schema["type"] != "string" else value
        is_exact = name in CLIENT_ONLY and value is not None  # no model sends these
        if is_required or is_exact or value not in _UNSET or (name in _VERBATIM and _is_meant(name, value, sent)):
            values[name] = _as_meant(value, schema)
    try:
        return msgspec.convert(values, shape, strict=False)
    except msgspec.ValidationError as error:
        problem = printable(str(error), 300).replace("`$.", "`")
        place = problem.rpartition(" at `")[2].rstrip("`")
        choices = _schema(inspect.type_info(shape))["properties"].get(place, {}).get("enum")
        raise InvalidParams(
            f"{tool}: {problem}." + (f" Use one of: {', '.join(choices)}." if choices else "")
        ) from None


def _is_meant(name: str, value: object, sent: Any) -> bool:
    """In an edit, "null" is text like any other, and an empty replacement removes what was found."""
    partner = sent.get("replace" if name == "find" else "find")
    return partner not in _UNSET and value in (("null",) if name == "find" else ("null", ""))


def _as_meant(value: object, schema: Json) -> object:
    """Takes a value whose meaning is plain though its shape is off: one item for a list, or a number for text."""
    match schema["type"], value:
        case "string", int() | float() if not isinstance(value, bool):
            return str(value)
        case "string", str(text) if "enum" in schema:
            return next((choice for choice in schema["enum"] if choice.lower() == text.strip().lower()), text)
        case "array", _:
            return [_as_meant(item, schema["items"]) for item in (value if isinstance(value, list) else [value])]
        case "object", str() if len(schema.get("required", ())) == 1:
            return {schema["required"][0]: value}
    return value


def _from_json(text: str) -> object:
    check_json_size(text.encode())
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(text)
    return text


@cache
def _fields(shape: type[Arguments]) -> dict[str, tuple[bool, Json]]:
    """For each field, whether it is required, and its schema."""
    info: Any = inspect.type_info(shape)
    return {field.name: (field.required, _schema(field.type)) for field in info.fields}


def _schema(info: inspect.Type) -> Json:
    """Inline, with one type for each property: several clients reject references, unions and nulls."""
    match info:
        case inspect.Metadata():
            return _schema(info.type) | (info.extra_json_schema or {})
        case inspect.UnionType():
            return _schema(next(member for member in info.types if not isinstance(member, inspect.NoneType)))
        case inspect.LiteralType():
            return {"type": "string", "enum": list(info.values)}
        case inspect.ListType():
            return {"type": "array", "items": _schema(info.item_type)}
        case inspect.IntType(le=int(most)) if most < MAX_INT:
            return {"type": "integer", "maximum": most}
        case inspect.StructType():
            fields = sorted((field for field in info.fields if field.name not in CLIENT_ONLY), key=_optional_last)
            required = [field.name for field in fields if field.required]
            properties = {field.name: _schema(field.type) for field in fields}
            return {"type": "object", "properties": properties} | ({"required": required} if required else {})
    return {"type": _JSON_TYPES[type(info)]}


def _optional_last(field: inspect.Field) -> tuple[bool, bool]:
    return not field.required, field.name in ("project", "repo")
