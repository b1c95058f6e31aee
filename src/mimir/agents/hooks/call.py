"""One run of a hook: its event, its switches, and the server within a deadline."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from mimir.agents.client.api import Client
from mimir.agents.git.citations import file_name
from mimir.agents.hooks import handoff
from mimir.agents.hooks.event import Event
from mimir.agents.hooks.notes import render_notes
from mimir.agents.hooks.requests import fetch_digest, fetch_notes
from mimir.agents.hooks.session import Session
from mimir.contract.errors import Unavailable
from mimir.contract.recall import MOST_FILES, MOST_SEEN, Feature, Recall, Recalled, features_in, seen_key
from mimir.contract.results import Digest

T = TypeVar("T")
_TIMED_OUT = "timed-out"
_BACK_OFF_SECONDS = 20


class HookCall:
    def __init__(self, options: handoff.Options, event: Event, connect: Callable[[], Client]) -> None:
        self.options, self.event = options, event
        self._connect = connect
        self._without = features_in(options["without"])
        self._started = time.monotonic()

    @cached_property
    def session(self) -> Session:
        # Events that name no session share nothing.
        return Session(handoff.scope(self.options), self.event.session or str(time.time_ns()), self.event.subagent)

    def wants(self, feature: Feature) -> bool:
        return feature not in self._without

    def _ask(self, request: Callable[[Client], T]) -> T:
        """Runs a request on a thread: a socket's timeout covers neither a name look-up nor a reply that trickles."""
        outcome: Future[T] = Future()
        is_remote = threading.Event()

        def run() -> None:
            try:
                if (client := self._connect()).server:
                    is_remote.set()
                outcome.set_result(request(client))
            except Exception as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        for is_local in (False, True):
            deadline = self._started + handoff.deadline_seconds(self.options, is_local and not is_remote.is_set())
            try:
                return outcome.result(deadline - time.monotonic())
            except TimeoutError:
                continue
        self.session.flags.pop(_TIMED_OUT)
        self.session.flags.add(_TIMED_OUT)
        raise Unavailable("the server does not answer in time.")

    def is_backing_off(self) -> bool:
        """Whether the server timed out just now, so that it would hold up each of the agent's next steps too."""
        age = self.session.flags.age(_TIMED_OUT)
        return age is not None and age < _BACK_OFF_SECONDS

    def digest(self, budget_tokens: int | None) -> Digest:
        return self._ask(lambda client: fetch_digest(client, budget_tokens))

    def recall(self, prompt: str = "", errors: Sequence[str] = (), files: Sequence[Path] = ()) -> Recalled:
        """Asks for memories that this context has not had. The texts must be masked already."""
        seen = self.session.seen.names()[:MOST_SEEN]

        def request(client: Client) -> Recalled:
            names = [file_name(client.checkout, str(file)) for file in files] if client.checkout else []
            cited = list(dict.fromkeys(filter(None, names)))[:MOST_FILES]
            if not (client.repo or client.project) or (files and not (cited or prompt or errors)):
                return Recalled(notes=[])
            return fetch_notes(client, Recall(prompt=prompt, errors=list(errors), files=cited, seen=seen))

        return self._ask(request)

    def deliver(self, recalled: Recalled) -> str:
        """The notes as text, less any that a hook running beside this one has just delivered."""
        seen = self.session.seen
        return render_notes([note for note in recalled.notes if seen.add(seen_key(note.project, note.path))])
