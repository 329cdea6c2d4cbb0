import pytest
from tests.energy.machines import Machine


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)
