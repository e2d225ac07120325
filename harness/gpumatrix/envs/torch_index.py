"""Builds of torch and its extensions that only PyTorch's own index has."""

from functools import cache

from packaging.tags import compatible_tags, cpython_tags, parse_tag
from packaging.version import Version

from gpumatrix.machine.indexes import TORCH_INDEX, Index, IndexSettings, torch_index
from gpumatrix.model.errors import CannotRun
from gpumatrix.model.job import Build
from gpumatrix.model.names import cuda_tag
from gpumatrix.model.words import Verdict
from gpumatrix.plan.builds import NIGHTLY, builds_of
from gpumatrix.plan.index_pages import File, files_of

# Built once for each CUDA, under the version that PyPI has.
BUILT_WITH_TORCH = ("torchvision", "torchaudio", "xformers")


def wheel_for(name: str, release: str, build: Build, python: str, settings: IndexSettings) -> str | None:
    """The address of `name`'s wheel for `build`; None where PyPI's will do."""
    files = _files(name, _page(build, name), settings)
    if build.torch == NIGHTLY:
        same_night = [
            file for file in files if release != NIGHTLY and Version(file.version).dev == Version(release).dev
        ]
        files = same_night or files
    else:
        files = [file for file in files if Version(file.version).public == Version(release).public]
    if fitting := [file for file in files if _fits(file.name, python)]:
        return max(fitting, key=lambda file: Version(file.version)).url
    wanted = f"{name} {release} for {'the CPU' if build.cuda == 'cpu' else f'CUDA {build.cuda}'}"
    if files:
        raise CannotRun(Verdict.UNINSTALLABLE, f"there is no wheel of {wanted} for this Python version ({python})")
    if name == "xformers" and _pypi_extension_fits(build):
        return None
    is_published = any(build.cuda in (known.cuda, "cpu") for known in builds_of(build.torch))
    if name != "xformers" and is_published:
        raise CannotRun(Verdict.ABORTED, f"the index lacks {wanted}, which was published; see {TORCH_INDEX}")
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


def _fits(filename: str, python: str) -> bool:
    number = Version(python).release[:2]
    supported = {*cpython_tags(number, abis=[f"cp{number[0]}{number[1]}"]), *compatible_tags(number)}
    return not supported.isdisjoint(parse_tag("-".join(filename.removesuffix(".whl").split("-")[-3:])))


def _pypi_extension_fits(build: Build) -> bool:
    majors = {known.cuda.partition(".")[0] for known in builds_of(build.torch) if known.pypi}
    return (build.cuda or "").partition(".")[0] in {"cpu", *majors}
