"""What a benchmark needs from a memory system, and the process handling that all of them share."""

import os
import shutil
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import psutil

from benchmarks.timing import calls_per_second
from benchmarks.wire import BenchmarkError, Connection

TOP = 10


class Document(NamedTuple):
    """A system knows a document only by its number, since a data set's ids can give answers away."""

    number: int
    title: str
    text: str

    @property
    def titled_text(self) -> str:
        return f"{self.title}\n\n{self.text}"


class System(ABC):
    """A memory system in a child process, with its state in `folder`."""

    name: ClassVar[str]
    process: subprocess.Popen[bytes]

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._cleanup = ExitStack()

    @property
    def store_name(self) -> str:
        """Tells apart the kept stores that cannot stand in for each other."""
        return self.name

    @abstractmethod
    def start(self) -> None:
        """Return once the system takes calls."""

    @abstractmethod
    def write(self, document: Document) -> None: ...

    @abstractmethod
    def search(self, query: str) -> list[int]:
        """The numbers of the best `TOP` documents, best first."""

    @abstractmethod
    def searches_per_second(self, queries: Sequence[str], clients: int, seconds: float) -> float: ...

    def claims_a_match(self, query: str) -> bool:
        """Whether a search gives a result that the system does not mark as doubtful."""
        return bool(self.search(query))

    def search_in_full(self, query: str) -> list[int]:
        """The first answer that covers everything written by meaning as well as by keyword."""
        self.settle()
        return self.search(query)

    def write_all(self, documents: Iterable[Document]) -> None:
        """Import by the quickest way that the system offers."""
        for document in documents:
            self.write(document)

    def is_settled(self) -> bool:
        """Whether everything written can be found by meaning."""
        return True

    def settle(self) -> None:
        self.wait_until(self.is_settled)

    def prepare(self) -> None:  # noqa: B027
        """One-off set-up of a store, which is no part of a restart."""

    def copy_from(self, source: Self) -> None:
        shutil.copytree(source.folder, self.folder, symlinks=True, dirs_exist_ok=True)

    def erase(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def open_empty_project(self) -> None:
        self.stop()
        self.erase()
        self.__enter__()

    def stop(self) -> None:
        self._cleanup.close()

    def resident_mib(self) -> float:
        parent = psutil.Process(self.process.pid)
        return float(sum(p.memory_info().rss for p in [parent, *parent.children(recursive=True)]) / 2**20)

    def wait_until(self, condition: Callable[[], bool], seconds: float = 6 * 3600) -> None:
        """Poll at 2% of the time waited so far, which bounds both the error and the load of polling."""
        start = time.monotonic()
        while not condition():
            waited = time.monotonic() - start
            if self.process.poll() is not None:
                raise self.failure("exited")
            if waited > seconds:
                raise self.failure(f"was not ready after {seconds:.0f} s")
            time.sleep(min(max(waited / 50, 0.002), 1))

    def failure(self, what: str) -> BenchmarkError:
        log = (self.folder / "server.log").read_text(errors="replace")
        return BenchmarkError(f"{self.name} {what}. Its log ends:\n{log[-2000:]}")

    def spawn(self, command: list[str], environment: dict[str, str], **streams: Any) -> None:
        if not Path(command[0]).exists():
            raise BenchmarkError(f"{command[0]} is missing: run benchmarks/peers/setup.sh")
        with (self.folder / "server.log").open("wb") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **streams}
            self.process = subprocess.Popen(command, cwd=self.folder, env=environment, process_group=0, **streams)
        self._cleanup.enter_context(self.process)
        self._cleanup.callback(self._end_process)

    def _end_process(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGTERM)
            try:
                self.process.wait(30)
            except subprocess.TimeoutExpired:
                os.killpg(self.process.pid, signal.SIGKILL)

    def __enter__(self) -> Self:
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()


class McpSystem(System):
    """A system that serves MCP over HTTP on a free loopback port."""

    key: str | None = None

    @abstractmethod
    def launch(self) -> None:
        """Spawn the server on `self.port`."""

    @abstractmethod
    def search_on(self, connection: Connection, query: str) -> list[int]: ...

    def start(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.launch()
        self.wait_until(self._is_listening, seconds=1800)
        self.connection = self._connect()

    def search(self, query: str) -> list[int]:
        return self.search_on(self.connection, query)

    def searches_per_second(self, queries: Sequence[str], clients: int, seconds: float) -> float:
        searchers = [partial(self.search_on, self._connect()) for _ in range(clients)]
        return calls_per_second(searchers, queries, seconds)

    def _connect(self) -> Connection:
        return self._cleanup.enter_context(closing(Connection(self.port, self.key)))

    def _is_listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
