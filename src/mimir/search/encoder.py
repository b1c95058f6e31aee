"""What search needs from a sentence model, wherever the model runs."""

from collections.abc import Sequence
from typing import Protocol

import msgspec

from mimir.errors import MimirError
from mimir.search.arrays import Floats


class ModelUnavailable(MimirError):
    """The embedding model cannot be used. The message names no path, address or key, and is safe to publish."""


class Prompts(msgspec.Struct, frozen=True):
    """The text that a model expects before a query and before a document, such as "query: "."""

    query: str = ""
    document: str = ""


class Encoder(Protocol):
    """A sentence model. Threads may share one."""

    fingerprint: str  # differs between models whose vectors differ
    prompts: Prompts
    problem: str | None  # why the last call failed, if it did

    def encode(self, texts: Sequence[str], *, urgent: bool = False) -> Floats:
        """One vector for each text. `urgent` says that someone waits for them."""

    def count_tokens(self, text: str) -> int: ...

    def knows(self, word: str) -> bool:
        """Whether the word is common enough to be in the model's vocabulary. False if that cannot be told."""
