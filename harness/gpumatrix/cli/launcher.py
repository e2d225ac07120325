#!/usr/bin/env python3
"""Runs the gpumatrix that this bundle carries: `python3 BUNDLE/gpumatrix run --bundle BUNDLE ...`.

It needs only the standard library, and installs into the cache, never into the Python that runs it.
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path


def install(wheels: "list[Path]", folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        with zipfile.ZipFile(next(wheel for wheel in wheels if wheel.name.startswith("uv-"))) as archive:
            uv = archive.extract(next(name for name in archive.namelist() if name.endswith("/uv")), scratch)
        os.chmod(uv, 0o755)
        options = ["--quiet", "--offline", "--no-config", "--no-cache", "--no-deps", f"--python={sys.executable}"]
        if subprocess.call([uv, "pip", "install", *options, f"--target={scratch}/new", *wheels]):
            raise SystemExit(3)
        with suppress(OSError):  # another run was quicker
            os.rename(f"{scratch}/new", folder)


def launch(bundle: Path) -> None:
    manifest = (bundle / "bundle.json").read_bytes()
    about = json.loads(manifest)
    if about["python"] != f"{sys.version_info[0]}.{sys.version_info[1]}":
        print(f"gpumatrix: this bundle is for Python {about['python']}, not {sys.version.split()[0]}", file=sys.stderr)
        raise SystemExit(2)
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "gpumatrix")
    cache = Path(os.environ.get("GPUMATRIX_CACHE_DIR") or usual).expanduser().resolve()
    wheels = [bundle / "wheels" / name for name in about["harness"]]
    own = next(wheel for wheel in wheels if wheel.name.startswith("gpumatrix-"))  # two checkouts have one version
    folder = cache / "harness" / hashlib.sha256(manifest + own.read_bytes()).hexdigest()[:20]
    if not folder.exists():
        install(wheels, folder)
    sys.path[0] = str(folder)
    sys.pycache_prefix = str(folder / "bytecode")  # or importing the host's packages would write into the host
    import uv

    uv.find_uv_bin = lambda: str(folder / "bin/uv")  # it would prefer the host's own, however old
    from gpumatrix.cli.app import main

    main()


if __name__ == "__main__":
    launch(Path(__file__).resolve().parent)
