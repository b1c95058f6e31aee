"""Wrong clocks and passing days, for a test's own processes only."""

from mimir.storage import clock, trusted_time

_SITECUSTOMIZE = """
import pathlib, time
offset, real = pathlib.Path(__file__).with_name("offset"), time.time_ns
time.time_ns = lambda: real() + int(offset.read_text()) * 1000
"""


class WrongClock:
    """A clock that a test can step while a process runs. Pass `env` to the `Server`."""

    def __init__(self, folder):
        self._folder = folder / "clock"
        self._folder.mkdir()
        (self._folder / "sitecustomize.py").write_text(_SITECUSTOMIZE)
        self.env = {"PYTHONPATH": str(self._folder)}
        self.set_offset(0)

    def set_offset(self, microseconds):
        (draft := self._folder / "draft").write_text(str(microseconds))
        draft.replace(self._folder / "offset")


def step_clock(monkeypatch, microseconds):
    """Moves this process's clock, as a fault or a long shutdown would."""
    monkeypatch.setattr(clock, "now", lambda before=clock.now: before() + microseconds)


def let_days_pass(monkeypatch, database, days):
    """Moves this process's clock ahead as if the server had run all the while, so that retention believes it."""
    trusted_time.trusted_now(database)
    step_clock(monkeypatch, round(days * clock.DAY))
    with monkeypatch.context() as patch:
        patch.setattr(trusted_time, "LONGEST_TICK", round((days + 1) * clock.DAY))
        trusted_time.trusted_now(database)
