"""A case, and results for it, written in a few words."""

from gpumatrix.model.target import Header, Target
from support.cells import cell


def case(*dependencies, name="example", **header):
    header = Header(**{"signatures": ("boom",), **header})
    return Target(name, f"/cases/lib/{name}.py", "0" * 20, "It breaks.", True, False, dependencies, header=header)


def ran(verdicts, /, *, unpinned=None, fields=None, **pins):
    """`verdicts` has a word for each test, or `workaround:VERDICT`."""
    pins = {name.replace("_", "-"): value for name, value in pins.items()}
    words = verdicts.split()
    return [
        cell(
            word.rpartition(":")[2],
            pins | (unpinned or {}),
            combination=pins,
            test=f"test_{number}",
            workaround=word.startswith("workaround:"),
            **{"collected": len(words), **(fields or {})},
        )
        for number, word in enumerate(words)
    ]


def along(package, verdicts, **held):
    return [one for value, words in verdicts.items() for one in ran(words, **{package: value}, **held)]


def released(**versions):
    return {name: dict.fromkeys(listed.split(), "2025-01-01") for name, listed in versions.items()}
