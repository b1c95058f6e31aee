"""The pytest option `--quick`, which skips every test that starts a program of its own.

Starting servers, databases, browsers, agents and commands is what takes the suite's time. What remains runs in process
or against the shared SQLite server. The rule is applied as tests run, so a new slow test needs no mark.
"""

import os
import sys
from pathlib import Path

import pytest

_CHEAP_PROGRAMS = {"git", "ldconfig", "uname"}  # Python's own modules start the last two
_REASON = "--quick leaves out tests that start a program"


class _Guard:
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
    parser.addoption("--quick", action="store_true", help=_REASON.removeprefix("--quick "))


def pytest_configure(config):
    if config.getoption("quick"):
        sys.addaudithook(guard := _Guard())
        config.pluginmanager.register(guard, "quick-guard")


@pytest.fixture(scope="session", autouse=True)
def _shared_server_before_the_guard(request):
    if guard := request.config.pluginmanager.get_plugin("quick-guard"):
        guard.is_on = False
        request.getfixturevalue("shared_servers")("sqlite")
        guard.is_on = True
