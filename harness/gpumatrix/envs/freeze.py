"""What another machine has installed, from `pip freeze` or `pip list`."""

import re
from pathlib import Path
from urllib.parse import unquote

from packaging.utils import canonicalize_name

from gpumatrix.model.errors import UsageError
from gpumatrix.model.names import version
from gpumatrix.plan.toml import read_text

# name==1.0, name 1.0, or name @ .../name-1.0-py3-none-any.whl
_LINE = re.compile(r"([A-Za-z0-9][\w.-]*)(?:\s*===?\s*|\s+|\s*@\s*\S*/[^/-]+-(?=[^/\s]*\.whl))(\d[\w.+!]*)")


def read_freeze(path: Path) -> dict[str, str]:
    """A line that gives no version, such as an editable install's, counts as not installed."""
    found = (_LINE.match(unquote(line.strip())) for line in read_text(path).splitlines())
    installed: dict[str, str] = {
        canonicalize_name(one[1]): str(version(one[2])) for one in found if one and version(one[2])
    }
    if not installed:
        raise UsageError(f"{path}: no line names a package and its version; save `pip list --format=freeze`")
    return installed
