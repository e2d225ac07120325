"""What static/match.js needs to match a paste as `gpumatrix explain` does."""

from collections.abc import Iterable

from gpumatrix.advise import patterns
from gpumatrix.model.target import Target
from gpumatrix.results.trials import own_packages


def matching_data(cases: Iterable[Target]) -> dict[str, object]:
    return {
        "patterns": {name: value for name, value in vars(patterns).items() if name.isupper() and name[0] != "_"},
        "cases": [
            {"name": case.name, "signatures": case.header.patterns, "packages": own_packages(case)}
            for case in cases
            if case.header and case.header.patterns
        ],
    }
