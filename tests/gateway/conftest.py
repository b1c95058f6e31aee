import pytest

from tests.conftest import DATABASES, new_url
from tests.gateway.direct import Caller, direct_routing_file
from tests.gateway.routed import User, routed_server, routing_file
from tests.gateway.upstream import Upstream


@pytest.fixture(scope="package")
def provider():
    running = Upstream()
    yield running
    running.close()


@pytest.fixture
def upstream(provider):
    provider.reset()
    yield provider
    if provider.script.gate:
        provider.script.gate.set()


@pytest.fixture(scope="package")
def gateways(request, provider, tmp_path_factory):
    """Starts one server for each database, when first asked. Tests keep apart by user."""
    started = {}

    def get(database):
        if database not in started:
            folder = tmp_path_factory.mktemp(f"gateway-{database}")
            config = routing_file(folder, provider.url)
            started[database] = routed_server(folder, config, database_url=new_url(request, database)).start()
        return started[database]

    yield get
    for running in started.values():
        running.stop()
        assert "Traceback" not in running.log.read_text()


@pytest.fixture
def user(gateways, upstream):
    return User(gateways("sqlite"))


@pytest.fixture(params=DATABASES)
def any_user(request, gateways, upstream):
    return User(gateways(request.param))


@pytest.fixture(scope="package")
def direct_gateway(provider, tmp_path_factory):
    folder = tmp_path_factory.mktemp("direct")
    with routed_server(folder, direct_routing_file(folder, provider.url)) as server:
        yield server
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def caller(direct_gateway, upstream):
    """A user who calls models with a Mimir key, which has a budget of $10."""
    return Caller(direct_gateway)
