import pytest

import yieldledger
from tests.sources import sources  # noqa: F401


@pytest.fixture
def pull(sources, workspace):  # noqa: F811
    """Pull a source of Senegal from the test's server, into a dataset of its name."""

    def pull(source, country="SEN", **options):
        return yieldledger.pull(source, country, source, mirror=sources.url, **options)

    return pull
