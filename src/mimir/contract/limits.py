"""The stated limits."""

from mimir.contract.errors import TooLarge

BODY_BYTES = 1024 * 1024
FILE_BYTES = 5 * BODY_BYTES  # room for UTF-32, and for an export's front matter
REQUEST_BYTES = 8 * 1024 * 1024
PATH_CHARS = 512
PATH_SEGMENTS = 40
QUERY_CHARS = 4096
TITLE_CHARS = 300
SUMMARY_CHARS = 1000
QUOTE_CHARS = 2000
CITES = 50
SUPERSEDES = 50
INGEST_FILES = 500
UPLOAD_NOTES = 10_000
UPLOAD_BYTES = 64 * 1024 * 1024  # of those notes, unpacked
ZIP_ENTRIES = 50_000
MOVED = 25_000
READ_PAGE_CHARS = 32_000
BATCH_REQUESTS = 20
BYTES_PER_TOKEN = 3


def check_size(what: str, size: int, limit: int, unit: str = "characters") -> None:
    if size > limit:
        raise TooLarge(f"{what} has {size:,} {unit}; the limit is {limit:,}. Shorten or split it.")
