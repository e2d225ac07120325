"""Whether a case's bug applies to someone's versions."""

from collections.abc import Mapping
from enum import StrEnum

from gpumatrix.model.names import requirement, version, version_order, within
from gpumatrix.model.target import Target
from gpumatrix.results.ranges import History, Span
from gpumatrix.results.trials import SETTINGS, Finding, Trial, having

Versions = Mapping[str, str]  # packages by canonical name, and `python` (3.11) and `cuda` (12.1 or cpu)


class Standing(StrEnum):
    """Most likely first."""

    MEASURED = "measured"  # reproduced with these very versions
    INFERRED = "inferred"  # inside an affected range
    POSSIBLE = "possible"  # between a range and the nearest pass, or some of the versions are not known
    UNKNOWN = "unknown"  # no versions, or the bug was never seen
    UNCOVERED = "uncovered"  # outside the bounds within which the case can run at all
    OUTSIDE = "outside"  # beyond a release that passes


def standing(history: History, case: Target, versions: Versions) -> Standing:
    known = [name for name in history.packages if name in versions]
    if not history.ranges or not known:
        return Standing.UNKNOWN
    if any(agrees(trial, history, versions) for trial in having(history.trials, Finding.AFFECTED)):
        return Standing.MEASURED
    is_covered = in_bounds(case, versions)
    if any(one.holds(versions) for one in history.ranges):
        return Standing.INFERRED if is_covered else Standing.UNCOVERED
    clear = having(history.trials, Finding.CLEAR)
    if any(all(is_same(trial, name, versions) for name in history.packages) for trial in clear):
        return Standing.OUTSIDE
    near = any(
        all(_may_hold(span, versions[span.package]) for span in one.spans if span.package in versions)
        for one in history.ranges
    )
    if not near:
        return Standing.OUTSIDE
    return Standing.POSSIBLE if is_covered else Standing.UNCOVERED


def agrees(trial: Trial, history: History, versions: Versions) -> bool:
    return all(is_same(trial, name, versions) for name in {*history.packages, *(trial.axes - set(SETTINGS))})


def is_same(trial: Trial, name: str, versions: Versions) -> bool:
    return name in versions and version_order(versions[name])[:2] == version_order(trial.versions[name])[:2]


def _may_hold(span: Span, value: str) -> bool:
    """4.48.0.dev0 sorts before 4.48.0, so a nightly of the first fixed release stays in doubt."""
    order = version_order(value)
    return (span.passes_before is None or version_order(span.passes_before) < order) and (
        span.passes_after is None or order < version_order(span.passes_after)
    )


def in_bounds(case: Target, versions: Versions) -> bool:
    needs = map(requirement, case.dependencies)
    return all(within(versions[one.name], one.specifier) for one in needs if version(versions.get(one.name, "")))
