"""The server's log, on standard error: one JSON object a line, or readable lines on a terminal."""

import logging
import re
import sys
import threading
import traceback
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec

from mimir import redact
from mimir.access.audit import Row

_calls = logging.getLogger("mimir.calls")
_LINK_TOKEN = re.compile(r"(?<=/password/)[\w-]+")
_CALL_FIELDS = ("tool", "outcome", "user_name", "credential_name", "project", "duration_us", "address")
_REPEATS_A_MINUTE = 10


def configure(level: str) -> None:
    """`level` applies to Mimir alone: libraries' chatter holds addresses and statements."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Readable() if sys.stderr.isatty() else _Json())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("mimir").setLevel(level.upper())
    for name in ("uvicorn.error", "mimir.storage.database"):  # any client, or an outage, can make these repeat
        logging.getLogger(name).filters = [_Throttle()]
    threading.excepthook = _log_dead_thread


def log_call(row: Row) -> None:
    if _calls.isEnabledFor(logging.DEBUG):
        _calls.debug("call", extra={"fields": {name: row[name] for name in _CALL_FIELDS}})


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": _message(record),
            **getattr(record, "fields", {}),
        }
        if trace := list(_trace(record)):
            line["exception"] = trace
        return msgspec.json.encode(line).decode()


class _Readable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = [f"{name}={value}" for name, value in getattr(record, "fields", {}).items() if value is not None]
        line = " ".join([self.formatTime(record, "%H:%M:%S"), record.levelname.lower(), _message(record), *fields])
        return "\n    ".join([line, *_trace(record)])


class _Throttle(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._minute = self._count = 0

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno != logging.WARNING:
            return True
        minute = int(record.created // 60)
        self._minute, self._count = minute, self._count + 1 if minute == self._minute else 1
        return self._count <= _REPEATS_A_MINUTE


def _message(record: logging.LogRecord) -> str:
    text = record.getMessage().strip().encode(errors="replace").decode()
    return _LINK_TOKEN.sub("…", redact.text(text))


def _trace(record: logging.LogRecord) -> Iterator[str]:
    """Types and places only, since an exception's own text often quotes the data that it failed on."""
    error, seen = record.exc_info[1] if record.exc_info else None, set[int]()
    if error:
        yield "Traceback, innermost call first:"
    while error and id(error) not in seen:
        yield f"{'caused by ' if seen else ''}{type(error).__module__}.{type(error).__qualname__}"
        seen.add(id(error))
        for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
            yield f"  {frame.f_globals.get('__name__')}:{line} in {frame.f_code.co_name}"
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__ or error.__context__


def _log_dead_thread(failure: threading.ExceptHookArgs) -> None:
    # At every stop, the thread that answers Uvicorn's supervisor ends on its closed pipe.
    if not isinstance(failure.exc_value, EOFError | ConnectionError):
        logging.getLogger("mimir").error("a thread died", exc_info=failure.exc_value)
