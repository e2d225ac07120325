"""Requirements that releases have and do not declare, from matrix/rules.toml."""

import tomllib
from collections.abc import Mapping
from functools import cache

import msgspec

from gpumatrix.machine.paths import MATRICES
from gpumatrix.model.job import Combination, Source
from gpumatrix.model.names import requirement, within
from gpumatrix.plan.combine import named_requirements


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    when: str
    reason: str
    add: str | None = None  # a requirement
    limit: str | None = None  # a bound that holds only if something else brings the package
    expected_with: str | None = None  # a pin that usually brings `when`; trying it at once saves resolving twice


@cache
def rules() -> list[Rule]:
    return msgspec.convert(tomllib.loads((MATRICES / "rules.toml").read_text("utf-8"))["rule"], list[Rule])


def applying(combination: Combination, versions: Mapping[str, str]) -> set[Rule]:
    return {rule for rule in rules() if _holds(rule.when, versions) and not _overruled(rule, combination)}


def expected(combination: Combination) -> set[Rule]:
    return {rule for rule in rules() if combination.pin(rule.expected_with or "") and not _overruled(rule, combination)}


def _holds(condition: str, versions: Mapping[str, str]) -> bool:
    wanted = requirement(condition)
    return wanted.name in versions and within(versions[wanted.name], wanted.specifier)


def _overruled(rule: Rule, combination: Combination) -> bool:
    needed = requirement(rule.add or rule.limit or "")
    torch = combination.pin("torch")
    if combination.pin(needed.name) or (torch and torch.source is Source.HOST and needed.name == "numpy"):
        return True
    asked = [*named_requirements(combination), *map(requirement, combination.overrides)]
    return any(one.name == needed.name and (one.specifier & needed.specifier).is_unsatisfiable() for one in asked)
