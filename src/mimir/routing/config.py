"""Read settings and descriptors from files."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any

from mimir.errors import InvalidConfig
from mimir.validation import describe


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Every key of a TOML or JSON file, unchecked. `pricing_db_path` is made relative to the file."""
    if not isinstance(path, str | os.PathLike):
        raise InvalidConfig("path", f"must be a path, not {describe(path)}")
    file = Path(path)
    try:
        settings = parse_document(file.read_bytes(), str(file))
    except OSError as error:
        raise InvalidConfig(str(file), f"cannot be read: {error.strerror}") from None
    if isinstance(settings.get("pricing_db_path"), str):
        settings["pricing_db_path"] = file.parent / Path(settings["pricing_db_path"]).expanduser()
    return settings


def parse_document(content: bytes, name: str) -> dict[str, Any]:
    """Parse TOML or JSON. No TOML document starts with a brace, so one that does is JSON."""
    try:
        text = content.decode(json.detect_encoding(content))
        document: dict[str, Any] = json.loads(text) if text.lstrip().startswith("{") else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidConfig(name, f"is not valid TOML or JSON: {error}") from None
    return document
