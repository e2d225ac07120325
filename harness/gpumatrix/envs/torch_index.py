"""Builds of torch and its extensions that only PyTorch's own index has."""

import os
from functools import cache

from packaging.version import Version

from gpumatrix.machine.indexes import TORCH_INDEX, Index, IndexSettings, torch_index
from gpumatrix.model.errors import CannotRun
from gpumatrix.model.job import Build
from gpumatrix.model.names import cuda_tag
from gpumatrix.model.words import Verdict
from gpumatrix.plan.builds import NIGHTLY, builds_of
from gpumatrix.plan.index_pages import File, best_wheel, files_of

# Built once for each CUDA, under the version that PyPI has.
BUILT_WITH_TORCH = ("torchvision", "torchaudio", "xformers")


def wheel_for(name: str, release: str, build: Build, python: str, settings: IndexSettings) -> str | None:
    """The address of `name`'s wheel for `build`; None where PyPI's will do."""
    if name == "xformers" and build.cuda == "cpu":
        return None
    listed = _files(name, _page(build, name), settings)
    if build.torch != NIGHTLY:
        files = [file for file in listed if Version(file.version).public == release.partition("+")[0]]
    elif release == NIGHTLY:
        files = listed
    else:
        files = [file for file in listed if Version(file.version).dev == Version(release).dev]
    if wheel := best_wheel(files, python):
        return wheel.url
    if name == "xformers" and _pypi_extension_fits(build):
        return None
    wanted = f"{name} {release} for {'the CPU' if build.cuda == 'cpu' else f'CUDA {build.cuda}'}"
    # What a mirror lacks says nothing about what was published, and PyPI has the same Pythons as PyTorch's index.
    is_mirror = bool(os.environ.get(TORCH_INDEX))
    if files and not (is_mirror and _pypi_has(name, release, python, settings)):
        raise CannotRun(Verdict.UNINSTALLABLE, f"there is no wheel of {wanted} for this Python version ({python})")
    if is_mirror or build.torch == NIGHTLY:
        raise CannotRun(Verdict.ABORTED, f"PyTorch's index lacks {wanted} and Python {python}; see {TORCH_INDEX}")
    raise CannotRun(Verdict.UNINSTALLABLE, f"there is no build of {wanted}")


def pages_for_dependencies(build: Build, settings: IndexSettings) -> tuple[str, ...]:
    """A nightly pins a triton that is not on PyPI."""
    pages = {name: _page(build, name) for name in ("triton", "pytorch-triton")} if build.torch == NIGHTLY else {}
    return tuple(page for name, page in pages.items() if _files(name, page, settings))


def _page(build: Build, name: str) -> str:
    return f"{torch_index()}{'/nightly' if build.torch == NIGHTLY else ''}/{cuda_tag(build.cuda or '')}/{name}/"


@cache
def _files(name: str, page: str, settings: IndexSettings) -> list[File]:
    return [file for file in files_of(name, Index(page, flat=True), settings) if file.name.endswith(".whl")]


def _pypi_has(name: str, release: str, python: str, settings: IndexSettings) -> bool:
    files = (file for index in settings.indexes for file in files_of(name, index, settings) if file.version == release)
    return best_wheel(files, python) is not None


def _pypi_extension_fits(build: Build) -> bool:
    majors = {known.cuda.partition(".")[0] for known in builds_of(build.torch) if known.pypi}
    return (build.cuda or "").partition(".")[0] in majors
