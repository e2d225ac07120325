from typing import TYPE_CHECKING

from gpumatrix.cli.options import Json, RunOptions, with_run_options

if TYPE_CHECKING:
    from gpumatrix.model.lock import Locked


@with_run_options
def lock(options: RunOptions, as_json: Json = False) -> None:
    """Print one cell's pinned requirements, from which pip or uv rebuilds its environment. Installs nothing."""
    from gpumatrix.cli.one_lock import one_lock
    from gpumatrix.cli.output import print_json
    from gpumatrix.cli.setup import setup_of
    from gpumatrix.judge.cleaning import without_credentials

    found = one_lock(options, setup_of(options)).lock
    pins = [_line(name, package) for name, package in sorted(found.packages.items())]
    lines = [without_credentials(line) for line in (*(f"--find-links {url}" for url in found.find_links), *pins)]
    python, as_of = found.interpreter, found.cut_off.as_of
    if as_json:
        where = {"python": python.version, "platform": found.platform, "as_of": as_of}
        print_json({**where, "packages": found.versions, "requirements": lines})
        return
    print(f"# Python {python.version} on {found.platform}, as of {as_of or 'now'}. Saved as requirements.txt:")
    print(f"#   python{python.minor} -m venv env && env/bin/pip install --no-deps -r requirements.txt")
    if found.builder:
        print(f"# The case builds its extension in another environment, with torch {found.builder.versions['torch']}.")
    print("\n".join(lines))


def _line(name: str, package: "Locked") -> str:
    pinned = f"{name}=={package.version}"
    if package.borrowed:
        return f"# {pinned} is the host interpreter's own copy"
    if package.make:
        how = "compile it against this torch" if package.make == "compile" else "FLASH_ATTENTION_SKIP_CUDA_BUILD=TRUE"
        return f"# then, with --no-build-isolation ({how}): {pinned}"
    return f"{name} @ {package.location}" if package.location else pinned
