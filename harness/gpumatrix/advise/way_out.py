"""The smallest move from a failing stack to one on which every test of the case passed."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.advise.companions import conflicts
from gpumatrix.advise.standing import Versions, is_same
from gpumatrix.model.names import version, version_order
from gpumatrix.model.words import Verdict
from gpumatrix.results.ranges import History
from gpumatrix.results.releases import is_final
from gpumatrix.results.trials import ABSENT, SETTINGS, Finding, Trial, having


class Move(Struct, frozen=True):
    pins: dict[str, str]
    is_fix: bool  # it upgrades the package that holds the fix; any other move only avoids the bug
    failure: Trial
    success: Trial


class Evidence:
    def __init__(
        self, history: History, fixed_in: str | None, failures: Sequence[Trial], healthy: Sequence[Versions]
    ) -> None:
        """`failures` are those of every device: a pass here does not outweigh a failure there."""
        self.history, self.fixed_in = history, fixed_in
        self.failing = {frozenset(one.versions.items()) for one in failures}
        self.failed_on = _values(failures)
        self.run_on = _values(history.trials)
        self.working = [*(one.versions for one in having(history.trials, Finding.CLEAR)), *healthy]
        self.broken = [one.versions for one in history.trials if _failed(one)]


def best_move(evidence: Evidence, versions: Versions) -> Move | None:
    history = evidence.history
    failure = _nearest_failure(evidence, versions)
    start = {**failure.versions, **versions}
    moves = []
    for success in having(history.trials, Finding.CLEAR):
        if not _is_comparable(success, failure) or frozenset(success.versions.items()) in evidence.failing:
            continue
        pins = _deciding_pins(evidence, success, start, versions)
        if not pins or not all(map(_can_be_installed, pins, pins.values())):
            continue
        if not conflicts({name: success.versions[name] for name in history.packages}):
            is_fix = evidence.fixed_in in pins and _is_older(start[evidence.fixed_in], pins[evidence.fixed_in])
            moves.append(Move(pins, is_fix, failure, success))
    best = None
    cost = partial(_cost, evidence, start)
    for move in sorted(moves, key=cost):
        if best and cost(best) <= cost(move):  # further pins only make a move dearer
            break
        whole = replace(move, pins=move.pins | _needed_beside(evidence, move.success, move.pins, start, versions))
        best = min(best or whole, whole, key=cost)
    return best


def _values(trials: Sequence[Trial]) -> dict[str, set[str]]:
    values = defaultdict(set)
    for trial in trials:
        for name, value in trial.versions.items():
            values[name].add(value)
    return values


def _nearest_failure(evidence: Evidence, versions: Versions) -> Trial:
    """With nothing to go by, the newest: what cures it is an upgrade for every older one."""
    history = evidence.history

    def distance(trial: Trial) -> tuple[object, ...]:
        steps = [
            _steps(evidence, name, versions[name], value) for name, value in trial.versions.items() if name in versions
        ]
        deciding = [
            _steps(evidence, name, versions[name], trial.versions[name])
            for name in history.packages
            if name in versions
        ]
        return -sum(deciding), -sum(steps), [version_order(trial.versions[name]) for name in history.packages]

    return max(having(history.trials, Finding.AFFECTED), key=distance)


def _steps(evidence: Evidence, name: str, one: str, other: str) -> int:
    run = sorted({one, other, *evidence.run_on[name]}, key=version_order)
    return abs(run.index(one) - run.index(other))


def _is_comparable(success: Trial, failure: Trial) -> bool:
    """A pass behind a stand-in says nothing of a failure without it, unless that came before any test could start."""
    return success.stand_ins <= failure.stand_ins or all(cell.test is None for cell in failure.cells)


def _deciding_pins(evidence: Evidence, success: Trial, start: Versions, versions: Versions) -> dict[str, str]:
    names, target, fix = evidence.history.packages, success.versions, evidence.fixed_in
    if (
        fix
        and _is_older(start[fix], target[fix])
        and all(_is_older(one, target[fix]) for one in evidence.failed_on[fix])
    ):
        return {fix: target[fix]}  # the bug never came back, whatever was beside it
    pins = {name: target[name] for name in names if not is_same(success, name, start)}
    for name in reversed(names):
        if (
            name in pins
            and name in versions
            and len(pins) > 1
            and _is_between_passes(evidence.history, success, name, start[name])
        ):
            del pins[name]
    # A version that we were not told must be pinned, unless every failure had the one that passed.
    untold = [name for name in names if name not in versions and pins]
    varied = [name for name in untold if evidence.failed_on[name] != {target[name]}]
    return {name: target[name] for name in names if name in pins or name in varied}


def _is_between_passes(history: History, success: Trial, package: str, value: str) -> bool:
    """Whether the releases run on either side of `value` passed, with the other deciding packages as in `success`."""
    others = [name for name in history.packages if name != package]
    line = [one for one in history.trials if all(is_same(one, name, success.versions) for name in others)]
    line.sort(key=lambda one: version_order(one.versions[package]))
    below = [one for one in line if _at_least({package: value}, package, one.versions[package])][-1:]
    above = [one for one in line if _at_least(one.versions, package, value)][:1]
    return len(having(below + above, Finding.CLEAR)) == 2


def _needed_beside(
    evidence: Evidence, success: Trial, pins: dict[str, str], start: Versions, versions: Versions
) -> dict[str, str]:
    """A newer release often needs newer neighbours, and does not always say so."""
    upgraded = {name: value for name, value in pins.items() if _is_older(start[name], value)}
    broken = [one for one in evidence.broken if one.items() >= pins.items()]

    def is_known_to_work(name: str) -> bool:
        return all(
            any(_at_least(one, moved, to) and _at_least(start, name, one.get(name, ABSENT)) for one in evidence.working)
            for moved, to in upgraded.items()
        )

    def broke_on_the_way(name: str, value: str) -> bool:
        low, high = sorted((value, start[name]), key=version_order)
        return any(
            one[name] != value and _at_least(one, name, low) and not _is_older(high, one[name]) for one in broken
        )

    return {
        name: value
        for name, value in success.versions.items()
        if name not in (*pins, *SETTINGS) and is_final(value) and version(start[name])
        if broke_on_the_way(name, value)
        or (name in versions and _is_older(start[name], value) and not is_known_to_work(name))
    }


def _failed(trial: Trial) -> bool:
    return any(cell.verdict in (Verdict.FAILED, Verdict.UNIMPORTABLE, Verdict.CRASHED) for cell in trial.cells)


def _cost(evidence: Evidence, start: Versions, move: Move) -> tuple[object, ...]:
    downgrades = sum(_is_older(value, start[name]) for name, value in move.pins.items())
    steps = sum(_steps(evidence, name, start[name], value) for name, value in move.pins.items())
    # A new torch is gigabytes, and every extension must follow it.
    return (
        not move.is_fix,
        "torch" in move.pins,
        downgrades,
        len(move.pins),
        steps,
        sorted(move.success.versions.items()),
    )


def _can_be_installed(name: str, value: str) -> bool:
    return is_final(value) and name not in ("python", "built-for")


def _is_older(one: str, other: str) -> bool:
    return bool(version(one) and version(other)) and version_order(one) < version_order(other)


def _at_least(versions: Versions, name: str, value: str) -> bool:
    return bool(version(versions.get(name, "")) and version(value)) and not _is_older(versions[name], value)
