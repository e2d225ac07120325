"""Where things are kept."""

import os
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).resolve().parents[1]
# The wheel carries cases/, matrix/ and results/ inside the package; a checkout has them at its top.
DATA = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parents[1]
CASES = DATA / "cases"
MATRICES = DATA / "matrix"
PUBLISHED = DATA / "results"
LOCAL_RESULTS = Path(".gpumatrix/results")


def cache_dir() -> Path:
    return Path(os.environ.get("GPUMATRIX_CACHE_DIR") or user_cache_path("gpumatrix")).expanduser().resolve()


def write_atomically(path: Path, content: bytes) -> None:
    """Readers, other runs among them, see the old file or the new one and never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as file:
        file.write(content)
    os.replace(file.name, path)
