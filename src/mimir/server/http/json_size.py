"""Refuses JSON that would balloon: `[[],[],…]` takes twenty times its size once decoded, and stops every thread."""

from mimir.contract.errors import TooLarge

MOST_VALUES = 200_000
_NOT_MARKS = bytes(set(range(256)) - set(b'",[{'))
_NOT_VALUE_MARKS = _NOT_MARKS + b'"'


def check_json_size(text: bytes) -> None:
    """Counts commas and opening brackets outside strings, without decoding."""
    # Most text has too few even with those inside strings, and that count takes a tenth of the time.
    if len(text) <= MOST_VALUES or len(text.translate(None, _NOT_VALUE_MARKS)) <= MOST_VALUES:
        return
    marks = text.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_MARKS)
    # A value has at most four quotes, those of its key and its own.
    if marks.count(b'"') > 4 * MOST_VALUES or sum(map(len, marks.split(b'"')[::2])) > MOST_VALUES:
        raise TooLarge(f"The request's JSON is over the limit of {MOST_VALUES:,} values. Send less at a time.")
