import pytest
from tests.service.running import Service

from edgeward_training.lab.network import Lab


@pytest.fixture
def lab():
    with Lab("routed") as lab:
        yield lab


@pytest.fixture
def service(lab, tmp_path):
    """Configured but not started. Closing the lab kills it."""
    return Service(lab, tmp_path)
