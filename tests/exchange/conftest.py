import pytest

from tests.factories import api_for, make_pool, make_user


@pytest.fixture
def pool(db):
    """With the classes cat and dog, and the keys 0.png to 5.png."""
    return make_pool()


@pytest.fixture
def empty(db):
    return make_pool("empty", classes=(), samples=0)


@pytest.fixture
def api(db):
    return api_for(make_user("boss", admin=True))
