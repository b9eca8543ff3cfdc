import os

import pytest


def need(present, reason):
    """Skip a test whose program or server is missing. CI installs them all, so there it is a failure."""
    if present:
        return
    if os.environ.get("CI"):
        pytest.fail(f"Missing under CI: {reason}")
    pytest.skip(reason)
