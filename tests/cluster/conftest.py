import pytest

from tests.servers import S3


@pytest.fixture(scope="package")
def s3():
    with S3() as server:
        yield server
