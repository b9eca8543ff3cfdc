"""Keeps child processes alive, and takes them down with it."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from types import TracebackType
from typing import Self

SUPERVISED = "PICKWISE_SUPERVISED"
LONGEST_PAUSE = 30.0
GRACE_SECONDS = 5.0


class Supervisor:
    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        self._children: dict[tuple[str, ...], subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        with self._lock:
            self._stopping.set()
        for child in self._children.values():
            assert child.stdin is not None
            child.stdin.close()
        for child in self._children.values():
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(GRACE_SECONDS)
            _kill_family(child)

    def start(self, *arguments: str) -> None:
        """Run `pickwise ARGUMENTS`, and again whenever it ends."""
        threading.Thread(target=self._keep_alive, args=arguments, daemon=True).start()

    def _keep_alive(self, *arguments: str) -> None:
        pause = 0.25
        while True:
            with self._lock:
                if self._stopping.is_set():
                    return
                child = self._children[arguments] = subprocess.Popen(
                    [sys.executable, "-P", "-m", "pickwise", *arguments],
                    stdin=subprocess.PIPE,
                    env={**os.environ, SUPERVISED: "1", "PYTHONPATH": os.pathsep.join(sys.path)},
                    # Ctrl-C then reaches only the supervisor, which stops its children in good order.
                    # Not a new session, as Linux then shares the cores evenly, whatever each child's niceness.
                    process_group=0,
                )
            started = time.monotonic()
            status = child.wait()
            _kill_family(child)
            if self._stopping.is_set():
                return
            pause = 0.25 if time.monotonic() - started > LONGEST_PAUSE else min(2 * pause, LONGEST_PAUSE)
            print(f"'{' '.join(arguments)}' stopped with status {status}. Starting it again.", file=sys.stderr)
            self._stopping.wait(pause)


def exit_with_supervisor(last_words: Callable[[], None] = lambda: None) -> None:
    """In a supervised child: exit when the supervisor's pipe closes, as it does even after `kill -9`."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        try:
            last_words()
        finally:
            if sys.platform != "win32":
                os.killpg(0, signal.SIGKILL)
            os._exit(0)

    if os.environ.pop(SUPERVISED, None):
        threading.Thread(target=watch, daemon=True).start()


def _kill_family(child: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        child.kill()
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
