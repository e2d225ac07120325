"""The smallest move from a failing stack to one on which every test of the case passed."""

from collections.abc import Sequence

from msgspec import Struct

from gpumatrix.advise.companions import conflicts
from gpumatrix.advise.standing import Versions
from gpumatrix.model.cell import Cell
from gpumatrix.model.names import version, version_order
from gpumatrix.model.words import Kind, Verdict
from gpumatrix.results.ranges import History
from gpumatrix.results.releases import is_final
from gpumatrix.results.trials import ABSENT, SETTINGS, Finding, Trial, having


class Move(Struct, frozen=True):
    pins: dict[str, str]
    is_fix: bool  # it upgrades the package that holds the fix; any other move only avoids the bug
    failure: Trial
    success: Trial


class Evidence(Struct, frozen=True):
    history: History
    fixed_in: str | None
    failures: Sequence[Trial]  # on every device: a pass here does not outweigh a failure there
    cells: Sequence[Cell]


def best_move(evidence: Evidence, versions: Versions) -> Move | None:
    history = evidence.history
    failure = _nearest_failure(history, versions)
    start = {**failure.versions, **versions}
    moves = []
    for success in having(history.trials, Finding.CLEAR):
        if not _is_comparable(success, failure) or any(one.versions == success.versions for one in evidence.failures):
            continue
        pins = _deciding_pins(evidence, success, start, versions)
        if not pins or not all(map(_can_be_installed, pins, pins.values())):
            continue
        if not conflicts({name: success.versions[name] for name in history.packages}):
            is_fix = evidence.fixed_in in pins and _is_older(start[evidence.fixed_in], pins[evidence.fixed_in])
            moves.append(
                Move(pins | _needed_beside(evidence, success, pins, start, versions), is_fix, failure, success)
            )
    return min(moves, key=lambda move: _cost(move, history, start), default=None)


def _nearest_failure(history: History, versions: Versions) -> Trial:
    """With nothing to go by, the newest: what cures it is an upgrade for every older one."""

    def distance(trial: Trial) -> tuple[object, ...]:
        steps = [
            _steps(history, name, versions[name], value) for name, value in trial.versions.items() if name in versions
        ]
        deciding = [
            _steps(history, name, versions[name], trial.versions[name]) for name in history.packages if name in versions
        ]
        return -sum(deciding), -sum(steps), [version_order(trial.versions[name]) for name in history.packages]

    return max(having(history.trials, Finding.AFFECTED), key=distance)


def _steps(history: History, name: str, one: str, other: str) -> int:
    run = sorted({one, other, *(trial.versions[name] for trial in history.trials)}, key=version_order)
    return abs(run.index(one) - run.index(other))


def _is_comparable(success: Trial, failure: Trial) -> bool:
    """A pass behind a stand-in says nothing of a failure without it, unless that came before any test could start."""
    return success.stand_ins <= failure.stand_ins or all(cell.test is None for cell in failure.cells)


def _deciding_pins(evidence: Evidence, success: Trial, start: Versions, versions: Versions) -> dict[str, str]:
    names = evidence.history.packages
    pins = {name: success.versions[name] for name in names if success.versions[name] != start[name]}
    # A version that we were not told must be pinned, unless the bug never showed beside those that are settled.
    settled = [name for name in names if name in pins or name in versions]
    if pins and any(all(one.versions[name] == success.versions[name] for name in settled) for one in evidence.failures):
        return {name: success.versions[name] for name in names if name in pins or name not in versions}
    return pins


def _needed_beside(
    evidence: Evidence, success: Trial, pins: dict[str, str], start: Versions, versions: Versions
) -> dict[str, str]:
    """A newer release often needs newer neighbours, and does not always say so."""
    upgraded = {name: value for name, value in pins.items() if _is_older(start[name], value)}
    working = [trial.versions for trial in having(evidence.history.trials, Finding.CLEAR)]
    working += [
        cell.combination for cell in evidence.cells if cell.kind is Kind.HEALTH and cell.verdict is Verdict.PASS
    ]
    broken = [trial.versions for trial in having(evidence.history.trials, Finding.NEITHER) if _failed(trial)]
    needed = {}
    for name, value in success.versions.items():
        if name in pins or name in SETTINGS or not is_final(value) or not version(start[name]):
            continue
        is_untried = (
            name in versions
            and _is_older(start[name], value)
            and not all(
                any(_at_least(one, moved, to) and _at_least(start, name, one.get(name, ABSENT)) for one in working)
                for moved, to in upgraded.items()
            )
        )
        was_broken = start[name] != value and any(one.items() >= {**pins, name: start[name]}.items() for one in broken)
        if is_untried or was_broken:
            needed[name] = value
    return needed


def _failed(trial: Trial) -> bool:
    return any(cell.verdict in (Verdict.FAILED, Verdict.UNIMPORTABLE, Verdict.CRASHED) for cell in trial.cells)


def _cost(move: Move, history: History, start: Versions) -> tuple[object, ...]:
    downgrades = sum(_is_older(value, start[name]) for name, value in move.pins.items())
    steps = sum(_steps(history, name, start[name], value) for name, value in move.pins.items())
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
