"""Reads one task from the harness and becomes the process that it describes."""

from __future__ import annotations

import json
import os
import socket
from typing import Any

from .record import Record
from .supervisor import fork_supervised


def main() -> None:
    line = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with line.makefile("rb") as incoming:
        task = json.loads(incoming.readline())
    fork_supervised(line)
    _run_cell(task)


def _run_cell(task: dict[str, Any]) -> None:
    os.chdir(task["cwd"])
    record = Record(task)
    if task["is_script"]:
        from .script import run_script

        run_script(task, record)
    else:
        from .one_test import run_one_test

        run_one_test(task, record)
        # pytest's word is the verdict, so threads that a test left behind are not waited for.
        os._exit(0)
