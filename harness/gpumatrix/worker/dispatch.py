"""Reads one task from the harness and becomes the process that it describes.

Standard input is the lifeline: when the harness closes it, or dies, the whole process tree ends. The task comes down
it, with a second socket over which a process that serves several cells takes its requests.
"""

from __future__ import annotations

import os
import socket
from typing import Any

from .bytecode import borrow
from .channel import Channel
from .record import Record
from .supervisor import fork_supervised


def main() -> None:
    task, channel = _start()
    if "preload" in task:
        from .parent import serve

        inherited = serve(task, channel)  # returns in each child, which has a lifeline of its own
        task, channel = _start()
        inherited.adopt(task)
    borrow(task["bytecode"])
    os.chdir(task["cwd"])
    record = Record(task)
    if task["is_script"]:
        from .script import run_script

        channel.close()
        run_script(task, record)
    else:
        from .one_test import run_one_test

        run_one_test(task, record, channel)
        os._exit(0)  # pytest's word is the verdict, so threads that a test left behind are not waited for


# CPython keeps frames in chunks of 16 KB, and maps and unmaps one for each call across a chunk's end, which in a loop
# doubles the time of an import. One large frame gets a chunk with room for all that is called from it.
main.__code__ = main.__code__.replace(co_stacksize=1 << 16)


def _start() -> tuple[dict[str, Any], Channel]:
    lifeline = Channel(socket.socket(fileno=os.dup(0)))
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    task, (requests,) = lifeline.receive()
    fork_supervised(lifeline.socket, requests, task["scratch"])
    return task, Channel(socket.socket(fileno=requests))
