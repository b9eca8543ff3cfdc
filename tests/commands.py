"""Several commands in one process, since starting it takes longer than most of them do."""

import json
import subprocess
import sys

from tests.installation import ROOT

SCRIPT = """
import json, os, runpy, sys

manage, lines = sys.argv[1], json.loads(sys.argv[2])
sys.path[0] = os.path.dirname(manage)
for line in lines:
    sys.argv = [manage, *line]
    runpy.run_path(manage, run_name="__main__")
"""


def run_commands(installation, lines):
    """Each must succeed. Returns all that they printed."""
    command = [sys.executable, "-c", SCRIPT, ROOT / "manage.py", json.dumps([list(map(str, line)) for line in lines])]
    result = subprocess.run(
        command, env=installation.environment, cwd=installation.folder, capture_output=True, text=True
    )
    assert not result.returncode, result.stderr
    return result.stdout + result.stderr
