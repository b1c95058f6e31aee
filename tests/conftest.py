import pytest
from hypothesis import HealthCheck, settings

CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP mimir.test 127.0.0.1",  # loopback, which Chromium treats as plain HTTP on a LAN
]

settings.register_profile(
    "mimir", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("mimir")
DATABASES = ["sqlite", "postgresql"]


@pytest.fixture(scope="session")
def postgres():
    from tests.support.postgres import Postgres

    with Postgres(fsync=False) as running:
        yield running


@pytest.fixture(scope="session")
def shared_servers(request, tmp_path_factory):
    """Starts one server with the real model for each database, when first asked. Tests keep apart by user and repo."""
    from tests.support.harness import Server

    started = {}

    def get(database):
        if database not in started:
            server = Server(tmp_path_factory.mktemp(database), database_url=new_url(request, database))
            started[database] = server.start()
            server.wait_for_vectors()
        return started[database]

    yield get
    for running in started.values():
        running.stop()


@pytest.fixture
def server(shared_servers):
    """The shared server on SQLite."""
    return shared_servers("sqlite")


@pytest.fixture(params=DATABASES)
def any_server(request, shared_servers):
    """The shared server on each database in turn."""
    return shared_servers(request.param)


@pytest.fixture
def agent(any_server):
    """A new user's client, in a repo that has no project yet."""
    return any_server.agent()


@pytest.fixture(params=DATABASES)
def database_url(request):
    """MIMIR_DATABASE_URL for an empty database of each kind. None is SQLite in the data folder."""
    return new_url(request, request.param)


@pytest.fixture
def scripted_model():
    from tests.support.real_agents import ScriptedModel

    with ScriptedModel() as model:
        yield model


@pytest.fixture(params=["claude-code", "codex", "gemini", "opencode"])
def real_agent(request, scripted_model):
    """Each coding agent in turn, with `scripted_model` as its model."""
    from tests.support.real_agents import REAL_AGENTS

    return REAL_AGENTS[request.param](scripted_model)


def new_url(request, database):
    return request.getfixturevalue("postgres").new_database() if database == "postgresql" else None


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    from tests.support.harness import require_program

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require_program("chromium"), args=CHROMIUM_FLAGS)
