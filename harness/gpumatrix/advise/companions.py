"""What must move with a pin, and the command that installs it all."""

import shlex
import tomllib
from functools import cache
from urllib.parse import quote

from msgspec import Struct
from packaging.specifiers import SpecifierSet

from gpumatrix.advise.standing import Versions
from gpumatrix.envs import flash_attn
from gpumatrix.envs.rules import rules
from gpumatrix.machine.paths import MATRICES
from gpumatrix.model.names import cuda_tag, requirement, version, version_order, within
from gpumatrix.plan.builds import all_builds
from gpumatrix.results.releases import is_final

# Advice is published, so it never names the mirrors of the machine that derived it.
_TORCH_INDEX = "https://download.pytorch.org/whl"
_FLASH_ATTN_WHEELS = "https://github.com/Dao-AILab/flash-attention/releases/download"
_FLASH_ATTN_RELEASES = ("2.5.9.post1", "2.6.3", "2.7.4.post1", "2.8.3")  # the last of each minor in flash-attn.toml
_LEAVE_TORCH_ALONE = {
    "transformers",
    "diffusers",
    "peft",
    "accelerate",
    "hqq",
    "huggingface-hub",
    "numpy",
    "flash-attn",
}


class Install(Struct, frozen=True):
    command: str
    companions: dict[str, str]  # by what their makers declare, not by measurement
    notes: tuple[str, ...]


@cache
def declared_torch() -> dict[str, dict[str, str]]:
    """Package -> release -> the torch that it requires."""
    others, xformers = (
        tomllib.loads((MATRICES / f"{name}.toml").read_text("utf-8")) for name in ("companions", "xformers")
    )
    return {"xformers": {row["version"]: row["torch"] for row in xformers["release"]}, **others}


def conflicts(versions: Versions) -> dict[str, str]:
    """The packages that require another torch than the one beside them, and what they require."""
    if not is_final(versions.get("torch", "")):
        return {}
    wanted = {name: table.get(versions.get(name, "")) for name, table in declared_torch().items()}
    return {name: one for name, one in wanted.items() if one and not within(versions["torch"], SpecifierSet(one))}


def release_for(package: str, torch: str) -> str | None:
    """The oldest that accepts this torch: later ones accept it only by leaving their bound open."""
    fitting = (one for one, wanted in declared_torch()[package].items() if within(torch, SpecifierSet(wanted)))
    return min(fitting, key=version_order, default=None)


def install(pins: Versions, versions: Versions) -> Install:
    """`versions` is what is known to be installed now."""
    companions, notes = _beside_torch(pins, versions)
    moved = {**pins, **companions}
    after = {**versions, **moved}
    if "torch" in moved:
        after["cuda"] = pins.get("cuda") or _default_cuda(moved["torch"]) or ""
        if "cuda" in versions and after["cuda"] and after["cuda"][:2] != versions["cuda"][:2]:
            notes.append(f"This torch is built for CUDA {after['cuda']}; yours is the {versions['cuda']} build.")
    words = [f"{name}=={value}" for name, value in moved.items() if name not in ("cuda", flash_attn.NAME)]
    if "cuda" in pins:
        tag = cuda_tag(pins["cuda"])
        words = [word for word in words if not word.startswith("torch==")]
        words += [f"torch=={after['torch']}+{tag}", "--extra-index-url", f"{_TORCH_INDEX}/{tag}"]
    elif "torch" not in moved and is_final(versions.get("torch", "")) and set(moved) - _LEAVE_TORCH_ALONE:
        moved["torch"] = versions["torch"]
        words.append(f"torch=={versions['torch']}")  # or pip replaces it to suit the newest of some dependency
    words += _undeclared(moved, versions)
    commands = [shlex.join(["pip", "install", *words])] if words else []
    is_new_torch = "torch" in moved and _minor(moved["torch"]) != _minor(versions.get("torch", ""))
    if flash_attn.NAME in pins or (flash_attn.NAME in versions and is_new_torch):
        release = pins.get(flash_attn.NAME) or flash_attn_for(after)
        if release and release != pins.get(flash_attn.NAME):
            companions[flash_attn.NAME] = release
        if release:
            commands.append(flash_attn_command(release, after))
        if not (release and has_wheel(release, after)):
            notes.append("No flash-attn wheel is known for this stack: where none exists it compiles, for hours.")
    return Install(" && ".join(commands), companions, tuple(notes))


def refit(package: str, versions: Versions) -> str | None:
    """The command for the build of an extension that its makers declare for the installed torch."""
    torch = versions.get("torch", "")
    if not is_final(torch):
        return None
    if package == flash_attn.NAME:
        release = flash_attn_for(versions)
        return release and flash_attn_command(release, versions)
    release = release_for(package, torch) if package in declared_torch() else None
    cuda = versions.get("cuda")
    index = f" --index-url {_TORCH_INDEX}/{cuda_tag(cuda)}" if cuda and cuda != _default_cuda(torch) else ""
    return release and f"pip install --force-reinstall --no-deps {package}=={release}{index}"


def flash_attn_for(versions: Versions) -> str | None:
    """The installed release if it has a wheel for this torch, or else the nearest that has."""
    current = versions.get(flash_attn.NAME, "")
    others = sorted(_FLASH_ATTN_RELEASES, key=lambda one: version_order(one) < version_order(current))
    return next((one for one in (current, *others) if is_final(one) and has_wheel(one, versions)), None)


def flash_attn_command(release: str, versions: Versions) -> str:
    if "python" in versions and has_wheel(release, versions):
        torch = flash_attn.published_torch(versions["torch"], versions.get("cuda"))
        name = flash_attn.wheel_name(release, torch, versions["python"])
        return f"pip install --force-reinstall --no-deps {_FLASH_ATTN_WHEELS}/v{release}/{quote(name)}"
    # Its setup.py fetches the wheel for the installed torch; pip's cache would hand back one for another torch.
    return f"pip install --force-reinstall --no-deps --no-build-isolation --no-cache-dir flash-attn=={release}"


def has_wheel(release: str, versions: Versions) -> bool:
    row, torch = flash_attn.declared(release), versions.get("torch", "")
    if row is None or not is_final(torch) or not within(torch, SpecifierSet(row.torch)):
        return False
    cuda = versions.get("cuda") or _default_cuda(torch) or ""
    # From 2.8 even the cxx11abiFALSE wheels need the C++11 ABI, and earlier ones do not load with it:
    # https://github.com/Dao-AILab/flash-attention/issues/1717, /1783 and /1644
    if within(release, SpecifierSet(">=2.8")) != flash_attn.published_torch(torch, cuda).cxx11_abi:
        return False
    return cuda[:2] in row.cuda and ("python" not in versions or within(versions["python"], SpecifierSet(row.python)))


def _beside_torch(pins: Versions, versions: Versions) -> tuple[dict[str, str], list[str]]:
    companions: dict[str, str] = {}
    notes = []
    for name, wanted in conflicts({**versions, **pins}).items():
        if name in pins and "torch" not in pins and wanted.startswith("=="):
            companions["torch"] = wanted.removeprefix("==")
    torch = pins.get("torch") or companions.get("torch")
    for name, table in declared_torch().items() if torch else ():
        if name in pins or not version(versions.get(name, "")):
            continue
        if versions[name] in table and name not in conflicts({**versions, "torch": str(torch)}):
            continue
        if release := release_for(name, str(torch)):
            companions[name] = release
        else:
            notes.append(f"No release of {name} is known to fit torch {torch}.")
    return companions, notes


def _undeclared(moved: Versions, versions: Versions) -> list[str]:
    """Pasted today, an old release would get today's dependencies. A limit must not bring in a rare package."""
    present = {*versions, *_LEAVE_TORCH_ALONE, *(f"{name}-kernels" for name in (*moved, *versions))}
    needs = [
        (requirement(rule.when), rule.add or rule.limit or "")
        for rule in rules()
        if rule.add or requirement(rule.limit or "").name in present
    ]
    return [
        need
        for when, need in needs
        if when.name in moved and within(moved[when.name], when.specifier) and requirement(need).name not in moved
    ]


def _default_cuda(torch: str) -> str | None:
    return next((one.cuda for one in all_builds() if one.pypi and within(torch, SpecifierSet(one.torch))), None)


def _minor(release: str) -> list[str]:
    return release.split(".")[:2]
