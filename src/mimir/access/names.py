"""Names of users, keys and projects."""

import re
import unicodedata

from mimir.contract.errors import InvalidParams

_NAME = re.compile(r"\w[\w.@+-]{0,79}")


def checked_name(what: str, raw: str) -> str:
    """Lower case, so that two names never differ by case alone."""
    name = unicodedata.normalize("NFC", "-".join(raw.lower().split()))
    if not _NAME.fullmatch(name):
        raise InvalidParams(
            f"A {what} name has 1 to 80 letters, digits and . _ @ + - and starts with a letter or a digit."
        )
    return name


def name_from(text: str, fallback: str = "project") -> str:
    """The nearest valid name, with room for a suffix."""
    name = re.sub(r"[^\w.@+-]+", "-", unicodedata.normalize("NFC", text.lower()))
    return name.lstrip(".@+-")[:70].rstrip("-") or fallback


def unused_name(base: str, taken: set[str]) -> str:
    suffixed = (f"{base}-{number}" for number in range(2, len(taken) + 2))
    return base if base not in taken else next(name for name in suffixed if name not in taken)
