"""What a local file held. The harness calls this too, to see whether a result still stands."""

from __future__ import annotations

import os
import stat
from hashlib import sha256

HASHED_UP_TO = 64 << 20
_open, _stat, _listdir = open, os.stat, os.listdir  # bound now, since a test may patch them


def fingerprint(path: str) -> str | None:
    """None for a file that is not there."""
    try:
        status = _stat(path)
        if stat.S_ISDIR(status.st_mode):
            content = ascii(
                sorted(name for name in _listdir(path) if not name.startswith((".", "__pycache__")))
            ).encode()
        elif stat.S_ISREG(status.st_mode) and status.st_size <= HASHED_UP_TO:
            with _open(path, "rb") as file:
                content = file.read()
        else:
            content = b"%d %d" % (status.st_size, status.st_mtime_ns)
    except (OSError, ValueError):
        return None
    return sha256(content).hexdigest()[:16]
