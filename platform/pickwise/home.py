"""The folder that holds all of an installation's data."""

import os
import secrets
from pathlib import Path

from filelock import FileLock


def path() -> Path:
    return Path(os.environ.get("PICKWISE_HOME") or "~/.pickwise").expanduser().resolve()


def lock() -> FileLock:
    """Held while a home is set up or migrated, as several commands may start at once."""
    return FileLock(path() / "setup.lock")


def prepare() -> None:
    """Create the home if it is new, and put its secret key in the environment for the settings."""
    path().mkdir(mode=0o700, parents=True, exist_ok=True)
    if os.environ.get("PICKWISE_SECRET_KEY"):
        return
    key_file = path() / "secret-key"
    with lock():
        key_file.touch(mode=0o600)
        if not key_file.read_text():
            key_file.write_text(secrets.token_urlsafe(50))
        os.environ["PICKWISE_SECRET_KEY"] = key_file.read_text()
