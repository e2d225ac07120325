"""Ends a cell's whole process tree: when the cell ends, when time is up, and when the harness dies."""

from __future__ import annotations

import os
import signal
import socket
import sys
import threading
from contextlib import suppress

PR_SET_CHILD_SUBREAPER = 36


def fork_supervised(line: socket.socket, requests: int, scratch: str) -> None:
    """Returns in the cell's process only. The harness is sent the cell's id, and later its exit code."""
    adopt_orphans()
    state = sys.modules["random"].getstate() if "random" in sys.modules else None
    cell = os.fork()
    if cell == 0:
        os.setpgid(0, 0)
        line.close()
        with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")  # when memory runs out, the kernel ends a cell and not the harness
        if state:
            sys.modules["random"].setstate(state)  # Python reseeds it in every fork
        return
    try:
        os.close(requests)
        with suppress(OSError):
            line.sendall(b"%d\n" % cell)
        threading.Thread(target=_kill_when_closed, args=(cell, line), daemon=True).start()
        status = wait_for(cell)
        end_tree(cell)
        line.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))
    except OSError:  # the harness was killed, and cannot tidy up
        import shutil

        shutil.rmtree(scratch, ignore_errors=True)
    finally:
        os._exit(0)


def adopt_orphans() -> None:
    """They then come to this process, however they detached themselves."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def wait_for(child: int) -> int:
    ended, status = os.wait()
    while ended != child:
        ended, status = os.wait()
    return status


def _kill_when_closed(cell: int, line: socket.socket) -> None:
    with suppress(OSError):
        line.recv(1)
    with suppress(OSError):
        os.kill(cell, signal.SIGKILL)


def end_tree(child: int) -> None:
    with suppress(OSError):
        os.killpg(child, signal.SIGKILL)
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
