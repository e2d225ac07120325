"""Ends a cell's whole process tree: when the cell ends, when time is up, and when the harness dies."""

from __future__ import annotations

import os
import signal
import socket
import sys
import threading
from contextlib import suppress

PR_SET_CHILD_SUBREAPER = 36


def fork_supervised(line: socket.socket) -> None:
    """Returns in the cell's process only. The harness is sent the cell's id, and later its exit code."""
    if sys.platform == "linux":
        import ctypes

        # Orphans then come to us, however they detached themselves.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    cell = os.fork()
    if cell == 0:
        os.setpgid(0, 0)
        line.close()
        return
    try:
        _supervise(cell, line)
    finally:
        os._exit(0)


def _supervise(cell: int, line: socket.socket) -> None:
    with suppress(OSError):
        line.sendall(b"%d\n" % cell)
    threading.Thread(target=_kill_when_closed, args=(cell, line), daemon=True).start()
    ended, status = os.wait()
    while ended != cell:
        ended, status = os.wait()
    with suppress(OSError):
        os.killpg(cell, signal.SIGKILL)
    _kill_orphans()
    line.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))


def _kill_when_closed(cell: int, line: socket.socket) -> None:
    with suppress(OSError):
        line.recv(1)
    with suppress(OSError):
        os.kill(cell, signal.SIGKILL)


def _kill_orphans() -> None:
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for child in _children():
                    with suppress(OSError):
                        os.kill(child, signal.SIGKILL)
                os.wait()


def _children() -> list[int]:
    children = []
    for entry in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{entry}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(entry))
    return children
