import pytest

from support.accounts import change
from support.federation import Site


@pytest.fixture
def site():
    """`site(broker)` gives a new vhost, which is deleted afterwards if its broker is still there."""
    made = []

    def make(broker, vhost=None):
        made.append(Site(broker, vhost))
        return made[-1]

    yield make
    for each in reversed(made):
        each.disconnect()
        if each.broker.process:
            change(each.broker, "DELETE", "vhosts", each.vhost)
