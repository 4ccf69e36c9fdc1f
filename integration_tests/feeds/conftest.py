import pytest
from feeds.zone import Zone


@pytest.fixture(scope="module")
def zone(module_project):
    return Zone(module_project)
