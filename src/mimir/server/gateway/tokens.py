"""Token counts from sizes alone, since the gateway has no provider's tokenizer."""

import unicodedata
from collections import Counter

import numpy as np

from mimir.server.http.json_size import count_bytes

# What providers add to a prompt beyond the request's own text.
TEMPLATE_TOKENS = 256
TOOL_PROMPT_TOKENS = 1024
BUILT_IN_TOOL_TOKENS = 8192
SEARCH_RESULT_TOKENS = 10_000
THINKING_TOKENS_A_SECOND = 200


def most_tokens(encoded: bytes) -> int:
    """Return an upper bound for some JSON: one token for each byte that the model may see.

    Providers put a space after each comma, and some tokenizers apply NFKC, which can lengthen a character.
    """
    tokens = len(encoded) + count_bytes(encoded, b",")
    if encoded.isascii():
        return tokens
    codes = np.frombuffer(encoded, np.uint8)
    rest = codes[codes > 127].tobytes().decode()
    if not unicodedata.is_normalized("NFKC", rest):
        for character, times in Counter(rest).items():
            tokens += times * max(0, len(unicodedata.normalize("NFKC", character).encode()) - len(character.encode()))
    return tokens


def high_estimate(size: int) -> int:
    """Return a count for `size` bytes that errs high: prose takes about four bytes a token, and code about three."""
    return -(-size // 2)


def low_estimate(size: int, words: int) -> int:
    """Return a count that errs low: a word is at least a token, and few tokens are twelve bytes long."""
    return max(words, size // 12)
