import pytest

from tests.helpers.cluster import NoServers, server_programs

from .stack import Stack, unavailable


@pytest.fixture(scope="session")
def servers_installed():
    try:
        server_programs()
    except NoServers as error:
        unavailable(f"The services need real servers. {error}")


@pytest.fixture(scope="package")
def running_stack(servers_installed, tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack")) as stack:
        yield stack


@pytest.fixture
def stack(running_stack):
    running_stack.restore()
    return running_stack
