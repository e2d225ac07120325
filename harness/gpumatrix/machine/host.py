"""The operating system, cores and identity of this host."""

import getpass
import os
import platform
import socket
from contextlib import suppress

from gpumatrix.machine.elsewhere import elsewhere


def platform_name() -> str:
    if machine := elsewhere():
        return f"linux-{machine.architecture}"
    return f"{platform.system()}-{platform.machine()}".lower()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def private_names() -> dict[str, str]:
    """Words that must not reach a record, and what stands in their place."""
    names = {socket.gethostname(): "<host>"}
    with suppress(KeyError, OSError):  # a container's user may have no name
        names[getpass.getuser()] = "<user>"
    return names
