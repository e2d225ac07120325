"""The command that measures a cell again, made from its record alone."""

import shlex

from gpumatrix.model.cell import Cell
from gpumatrix.model.words import CPU, NO_EVIDENCE
from gpumatrix.plan.builds import builds_of
from gpumatrix.plan.grid import SETTINGS


def reproduce_command(cell: Cell) -> str:
    return shlex.join(["gpumatrix", "run", *reproduce_arguments(cell)])


def reproduce_arguments(cell: Cell) -> list[str]:
    """A record holds no path or address, so ADDRESS and INTERPRETER stand where the reader must supply one."""
    words = [f"./{cell.target}" if cell.target.startswith("-") else cell.target]
    values = {name: value for name, value in cell.combination.items() if name not in SETTINGS}
    for name, value in values.items():
        words += ["--override" if name in cell.forced else "--with", _requirement(name, value, cell)]
    words += [word for text in cell.added for word in ("--with", text)]
    for override in cell.forced:
        words += ["--override", override] if override not in values else []
    settings = {
        "python": _python(cell),
        "cuda": _cuda(cell),
        "built-for": cell.combination.get("built-for"),
        "as-of": str(cell.as_of),
        "device": None if cell.verdict in NO_EVIDENCE else CPU if cell.device == CPU else "cuda",
    }
    return words + [word for name, value in settings.items() if value for word in (f"--{name}", value)]


def _requirement(name: str, value: str, cell: Cell) -> str:
    if _is_hosts(cell.origins.get(name, "")):
        return f"{name}==host"
    return f"{name} @ ADDRESS" if "@" in value or value == "unreleased" else f"{name}=={value}"


def _python(cell: Cell) -> str | None:
    if any(map(_is_hosts, cell.origins.values())):
        return "INTERPRETER"
    return cell.combination.get("python") or (cell.python and ".".join(cell.python.split(".")[:2]))


def _cuda(cell: Cell) -> str | None:
    """Unasked, a GPU may have been given another build than the package index's, which another GPU would not be."""
    others = [build.cuda for build in builds_of(cell.packages.get("torch", "")) if not build.pypi]
    is_borrowed = _is_hosts(cell.origins.get("torch", ""))
    return cell.combination.get("cuda") or (cell.cuda if cell.cuda in others and not is_borrowed else None)


def _is_hosts(origin: str) -> bool:
    return origin.startswith("host ")
