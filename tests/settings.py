"""The product's settings, in a home of their own, whatever the developer's environment says.

With TEST_DATABASE=postgres, the tests start a PostgreSQL server of their own and run on that.
"""

import atexit
import os
import shutil
import tempfile

from tests.servers import Postgres

for name in [name for name in os.environ if name.startswith("PICKWISE_") and name != "PICKWISE_CHROMIUM"]:
    del os.environ[name]
for name in ("DATABASE_URL", "CELERY_BROKER_URL"):
    os.environ.pop(name, None)
_home = tempfile.mkdtemp(prefix="pickwise-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
os.environ.update(PICKWISE_HOME=_home, PICKWISE_SECRET_KEY="only for tests", PICKWISE_DEVICE="cpu")

from pickwise.settings import *  # noqa: E402, F403
from pickwise.settings import DATABASES, HOME, environment  # noqa: E402

if os.environ.get("TEST_DATABASE") == "postgres":
    _server = Postgres(durable=False).__enter__()
    atexit.register(_server.__exit__)
    DATABASES["default"] = environment.database(_server.url, HOME)
else:
    # A file, so that threads share it and lock it as they do in use.
    DATABASES["default"]["TEST"] = {"NAME": f"{_home}/test.sqlite3"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Whitenoise otherwise lists every static file for each new test client.
WHITENOISE_AUTOREFRESH = True
