"""Writing the small wheels that gpumatrix makes itself."""

import io
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from gpumatrix.machine.paths import write_atomically


def write_wheel(folder: Path, name: str, version: str, requires: Iterable[str], files: Mapping[str, bytes]) -> Path:
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = [
        "Metadata-Version: 2.1",
        f"Name: {name}",
        f"Version: {version}",
        *(f"Requires-Dist: {one}" for one in requires),
    ]
    contents = {
        **files,
        f"{stem}.dist-info/METADATA": "\n".join([*metadata, ""]).encode(),
        f"{stem}.dist-info/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    return pack(folder, stem, "py3-none-any", contents)


def pack(folder: Path, stem: str, tag: str, files: Mapping[str, bytes]) -> Path:
    contents = dict(files)
    record = f"{stem}.dist-info/RECORD"
    contents[record] = "".join(f"{path},,\n" for path in (*contents, record)).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in contents.items():
            archive.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED)
    wheel = folder / f"{stem}-{tag}.whl"
    write_atomically(wheel, buffer.getvalue())
    return wheel
