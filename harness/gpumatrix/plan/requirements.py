"""Requirements files -> what --with takes."""

import re
from collections.abc import Iterable
from pathlib import Path

from gpumatrix.plan import toml


def read_requirements(files: Iterable[Path]) -> list[str]:
    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for file in files for line in toml.read_text(file).splitlines())
    return [line for line in lines if line]
