"""Refuses JSON that would balloon: `[[],[],…]` takes twenty times its size once decoded, and stops every thread."""

import numpy as np

from mimir.contract.errors import TooLarge

MOST_VALUES = 200_000
_LARGE_BYTES = 16_384
_NOT_MARKS = bytes(set(range(256)) - set(b'",[{'))


def check_json_size(text: bytes) -> None:
    """Counts commas and opening brackets outside strings, without decoding."""
    # Most text has too few even with those inside strings, and that count is far quicker.
    if len(text) <= MOST_VALUES or count_bytes(text, b",[{") <= MOST_VALUES:
        return
    marks = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_MARKS)
    # A value has at most four quotes, those of its key and its own.
    if marks.count(b'"') > 4 * MOST_VALUES or sum(map(len, marks.split(b'"')[::2])) > MOST_VALUES:
        raise TooLarge(f"The request's JSON is over the limit of {MOST_VALUES:,} values. Send less at a time.")


def count_bytes(text: bytes, wanted: bytes) -> int:
    """Count the bytes that are among `wanted`. NumPy is slower to start than `bytes.count`, and then much faster."""
    if len(text) < _LARGE_BYTES:
        return sum(map(text.count, wanted))
    codes = np.frombuffer(text, np.uint8)
    return sum(int(np.count_nonzero(codes == code)) for code in wanted)
