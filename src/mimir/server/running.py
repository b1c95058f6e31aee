"""Runs the application in this process, or in several under a supervisor."""

import logging
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import uvicorn
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from mimir.server import logs
from mimir.server.http.connections import MOST_CONNECTIONS, BoundedConnection
from mimir.server.settings import Settings

if TYPE_CHECKING:
    from starlette.applications import Starlette

log = logging.getLogger(__name__)
STOP_SECONDS = 20
_METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # prometheus_client reads it when first imported
# Python's 5 ms lets one busy thread delay a call by that much each time the call touches the database.
# Bulk work also drops the GIL for an instant every 0.1 ms or so, which restarts a longer interval before it ends.
_SWITCH_SECONDS = 0.00005


def run(settings: Settings, host: str, port: int, workers: int) -> None:
    """Serve until SIGTERM or Ctrl-C, which let the requests under way finish."""
    config = uvicorn.Config(
        f"{__name__}:start_worker",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        http=BoundedConnection,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        lifespan="on",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=STOP_SECONDS,
        timeout_worker_healthcheck=60,
        proxy_headers=bool(settings.trusted_proxies),
        forwarded_allow_ips=settings.trusted_proxies,
    )
    _allow_open_files(8 * MOST_CONNECTIONS)
    os.environ.pop(_METRICS_FOLDER, None)
    if workers == 1:
        for stop in (signal.SIGTERM, signal.SIGINT):  # Uvicorn raises the signal again once it has stopped
            signal.signal(stop, lambda *_: sys.exit())
        uvicorn.Server(config).run()
        return
    # The counts are mapped files, and a write to one on a full disk would kill the worker.
    in_memory = Path("/dev/shm")
    parent = in_memory if os.access(in_memory, os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="mimir-metrics-", dir=parent) as folder:
        os.environ[_METRICS_FOLDER] = folder
        supervisor = _Supervisor(config, [config.bind_socket()])
        supervisor.run()
    if any(worker.exitcode == STARTUP_FAILURE for worker in supervisor.processes):
        sys.exit(STARTUP_FAILURE)


def start_worker() -> "Starlette":
    from mimir.server.app import create_app

    logs.configure(Settings.from_environment().log_level)
    sys.setswitchinterval(_SWITCH_SECONDS)
    if supervisor := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=[supervisor], name="mimir-orphan", daemon=True).start()
    return create_app()


class _Supervisor(Multiprocess):
    _known: frozenset[int | None] = frozenset()

    def keep_subprocess_alive(self) -> None:
        from prometheus_client.multiprocess import mark_process_dead

        before = self._known | {worker.pid for worker in self.processes}
        super().keep_subprocess_alive()
        self._known = frozenset(worker.pid for worker in self.processes)
        for pid in before - self._known:
            log.warning("worker %s has ended", pid)
            mark_process_dead(pid)  # type: ignore[no-untyped-call]


def _stop_after(supervisor: multiprocessing.process.BaseProcess) -> None:
    """Stop this worker when its supervisor ends, or it would hold the port against the next start."""
    supervisor.join()
    signal.raise_signal(signal.SIGTERM)


def _allow_open_files(wanted: int) -> None:
    """Raise the limit on open files, since the usual 1,024 would run out before the limit on connections."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))
