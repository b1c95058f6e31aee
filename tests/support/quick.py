"""The pytest option `--quick`, which skips every test that starts a program of its own, or was slow last time.

Starting servers, databases, browsers, agents and commands is what takes the suite's time. What remains runs in process.
The rule is applied as tests run, so a new slow test needs no mark.
"""

import os
import sys
from pathlib import Path

import pytest

_CHEAP_PROGRAMS = {"git", "ldconfig", "uname"}  # Python's own modules start the last two
_REASON = "--quick leaves out tests that start a program"
_SLOW_SECONDS = 1.0
_CACHE_KEY = "mimir/slow"


class _SlowTests:
    """Remembers, in pytest's cache, which tests passed slowly. A full run measures them all again."""

    def __init__(self, config):
        self._config = config
        self._slow = set(config.cache.get(_CACHE_KEY, []))

    def pytest_collection_modifyitems(self, items):
        for item in items:
            if item.nodeid in self._slow and self._config.getoption("quick"):
                item.add_marker(pytest.mark.skip("--quick leaves out tests that were slow last time"))

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and not report.skipped:
            is_slow = report.passed and report.duration > _SLOW_SECONDS
            (self._slow.add if is_slow else self._slow.discard)(report.nodeid)

    def pytest_sessionfinish(self):
        if not hasattr(self._config, "workerinput"):  # under xdist, only the controller sees every report
            self._config.cache.set(_CACHE_KEY, sorted(self._slow))


class _Guard:
    """An audit hook that skips the running test when it starts a program."""

    is_on = False

    def __call__(self, event, arguments):
        if self.is_on and event == "subprocess.Popen":
            program = Path(os.fsdecode(arguments[0])).name
            if program not in _CHEAP_PROGRAMS:
                pytest.skip(_REASON)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self):
        self.is_on = True
        try:
            return (yield)
        finally:
            self.is_on = False


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out tests that start a program or were slow last time")


def pytest_configure(config):
    if hasattr(config, "cache"):
        config.pluginmanager.register(_SlowTests(config))
    if config.getoption("quick"):
        sys.addaudithook(guard := _Guard())
        config.pluginmanager.register(guard, "quick-guard")
