import pytest

pytest_plugins = ["tests.browser.fixtures"]


@pytest.fixture(autouse=True)
def _own_storage(settings, tmp_path_factory):
    """Pool ids repeat between tests, so each test gets a storage folder of its own."""
    settings.MEDIA_ROOT = tmp_path_factory.mktemp("storage")
