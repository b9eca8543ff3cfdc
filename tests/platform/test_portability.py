"""What macOS and Windows need, as far as any system can check it."""

import errno
import os
import subprocess
import sys

import psutil
import pytest
from django.db import connection

from pickwise.jobs.running import will_pass
from tests.installation import all_gone, wait_until

CHILD = """
import os, stat, sys, time
from pathlib import Path
from pickwise.jobs.supervisor import exit_with_supervisor

folder = Path(sys.argv[1])
print(os.getpid(), stat.S_ISFIFO(os.fstat(0).st_mode), flush=True)
while not (folder / "loaded").exists():
    time.sleep(0.01)
exit_with_supervisor((folder / "last words").touch)
time.sleep(60)
"""
SUPERVISOR = """
import sys
from pickwise.jobs.supervisor import Supervisor

with Supervisor([sys.executable, "-c", sys.argv[1]]) as supervisor:
    supervisor.start(sys.argv[2])
    sys.stdin.read()
"""


@pytest.mark.parametrize("ending", ["stopped", "killed", "killed while the child loads"])
def test_a_child_ends_with_its_supervisor_and_has_no_pipe_on_stdin(ending, tmp_path):
    command = [sys.executable, "-c", SUPERVISOR, CHILD, tmp_path]
    options = {"env": os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}, "text": True}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as supervisor:
        pid, has_pipe = supervisor.stdout.readline().split()
        assert has_pipe == "False"
        child = psutil.Process(int(pid))
        if "loads" not in ending:
            (tmp_path / "loaded").touch()
            wait_until(lambda: any(link.status == psutil.CONN_ESTABLISHED for link in child.net_connections()), 20)
            assert not (tmp_path / "last words").exists()
        if "killed" in ending:
            supervisor.kill()
    (tmp_path / "loaded").touch()
    wait_until(lambda: all_gone([child]), 20)
    assert (tmp_path / "last words").exists()


def test_a_commit_reaches_the_disk_itself_on_a_mac(db):
    if connection.vendor != "sqlite":
        pytest.skip("PostgreSQL's server decides this.")
    with connection.cursor() as cursor:
        assert [cursor.execute(f"PRAGMA {name}").fetchone()[0] for name in ("fullfsync", "synchronous")] == [1, 2]


def test_a_file_that_another_process_holds_on_windows_is_tried_again():
    error = PermissionError(errno.EACCES, "The file is being used by another process")
    assert not will_pass(error)
    error.winerror = 32
    assert will_pass(error)
