"""Wheels made from flash-attn's source archive: its Python code alone, or the whole of it compiled."""

import os
import re
import shutil
import tarfile
import tempfile
from pathlib import Path

import psutil

from gpumatrix.envs.flash_attn import NAME
from gpumatrix.envs.holding import exclusively
from gpumatrix.envs.uv import uv
from gpumatrix.envs.wheels import write_wheel
from gpumatrix.machine.host import cores
from gpumatrix.machine.indexes import read_index_settings
from gpumatrix.machine.paths import cache_dir
from gpumatrix.machine.web import download
from gpumatrix.model.digest import digest
from gpumatrix.model.errors import CannotRun
from gpumatrix.model.lock import Lock
from gpumatrix.model.words import Verdict

MEMORY_PER_JOB = 8 << 30  # nvcc passes 6 GB on one backward kernel of 2.8.3
_BUILD_TOOLS = ("ninja", "packaging", "psutil", "setuptools", "wheel")


def make_wheel(lock: Lock, python: str) -> Path:
    """`python` has the rest of the lock installed. uv's own cache would serve one torch's build to another."""
    package = lock.packages[NAME]
    fits = (lock.interpreter.minor, lock.platform, lock.packages["torch"].origin) if package.make == "compile" else ()
    folder = cache_dir() / "built" / digest(package.version, package.origin, fits)
    with exclusively(folder), tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        if not any(folder.glob("*.whl")):
            archive = download(package.location or "", Path(scratch), read_index_settings())
            if package.make == "compile":
                _compile(archive, package.origin or "", python, Path(scratch, "wheel"))
            else:
                write_wheel(Path(scratch, "wheel"), NAME, package.version, ["torch", "einops"], _python_code(archive))
            shutil.rmtree(folder, ignore_errors=True)
            Path(scratch, "wheel").rename(folder)
    return next(folder.glob("*.whl"))


def find_nvcc() -> str | None:
    """Where torch's extension builder looks."""
    if home := os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH"):
        return shutil.which(f"{home}/bin/nvcc")
    return shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")


def compile_jobs(available_memory: int, core_count: int) -> int:
    return max(1, min(core_count, available_memory // MEMORY_PER_JOB))


def _python_code(archive: Path) -> dict[str, bytes]:
    files = {}
    try:
        with tarfile.open(archive) as source:
            for member in source:
                name = member.name.partition("/")[2]
                if re.fullmatch(r"flash_attn/[\w/]+\.py", name) and (file := source.extractfile(member)):
                    files[name] = file.read()
    except (tarfile.TarError, EOFError):
        raise CannotRun(Verdict.ABORTED, f"{archive.name} came damaged from the package index") from None
    return files


def _compile(archive: Path, origin: str, python: str, output: Path) -> None:
    if not find_nvcc():
        raise CannotRun(Verdict.SKIPPED, f"compiling {NAME} needs nvcc; install the CUDA toolkit or set CUDA_HOME")
    tools = output.with_name("tools")  # kept out of the environment, which must hold the lock and no more
    uv("pip", "install", f"--python={python}", f"--target={tools}", *_BUILD_TOOLS)
    variables = {
        "FLASH_ATTENTION_FORCE_BUILD": "TRUE",
        "MAX_JOBS": os.environ.get("MAX_JOBS") or str(compile_jobs(psutil.virtual_memory().available, cores())),
        "NVCC_THREADS": "1",  # nvcc's threads each take an architecture, and there is usually one
        "PYTHONPATH": str(tools),
        "PATH": f"{tools / 'bin'}{os.pathsep}{os.environ.get('PATH', '')}",
    }
    if only := re.search(r", sm_(\d+)\d\b", origin):
        variables["FLASH_ATTN_CUDA_ARCHS"] = f"{only[1]}0"  # it has code for each major architecture
    uv(
        "build",
        "--wheel",
        "--no-build-isolation",
        f"--python={python}",
        f"--out-dir={output}",
        archive,
        variables=variables,
    )
