"""The verdict of one try, and of two."""

import re
import signal
import sys
from collections.abc import Collection, Mapping, Sequence

from packaging.utils import canonicalize_name

from gpumatrix.judge.categories import OF_THE_MACHINE, categorise, in_library
from gpumatrix.judge.cleaning import Cleaner
from gpumatrix.judge.signatures import first_match
from gpumatrix.judge.trouble import find_disk_trouble, find_trouble, wants_a_gpu
from gpumatrix.model.cell import Judgement
from gpumatrix.model.job import Job
from gpumatrix.model.outcome import Outcome, Raised, WorkerReport
from gpumatrix.model.target import Header
from gpumatrix.model.words import Category, Verdict

# Part of every reuse key: raise it with any change, here or in the worker, that could change a verdict.
RULES = 3

_PHASES = ("setup", "call", "teardown")
_INSTALLED_AS = {"PIL": "pillow", "cv2": "opencv-python", "sklearn": "scikit-learn", "yaml": "pyyaml", "awq": "autoawq"}


def judge(outcome: Outcome, job: Job, modules: Mapping[str, str], clean: Cleaner) -> Judgement:
    """`modules` maps each top-level module of the environment to its distribution."""
    report = outcome.report
    if outcome.trouble:
        return Judgement(Verdict.ABORTED, error=clean.error(outcome.trouble))
    if report is None or report.trouble:
        trouble = report.trouble if report else "the worker did not start"
        return Judgement(Verdict.ABORTED, error=clean.error(f"{trouble}\n{clean.output(outcome.output)[-500:]}"))
    if report.raised and (report.finished or outcome.exit_code is not None):
        return _judge_error(report.raised, job, modules, clean, outcome.output)
    if outcome.exit_code is None:
        reason = f"still running after {outcome.limit:g} s"
        return Judgement(Verdict.TIMED_OUT, Category.OTHER, reason, clean.output(outcome.output) or None)
    if outcome.exit_code == 0 and report.finished:
        if report.skipped is not None:
            return Judgement(Verdict.SKIPPED, error=clean.error(report.skipped))
        if _all_passed(report, job):
            return Judgement(Verdict.PASS)
    last_words = [Raised("", line) for line in outcome.output.splitlines()[-5:]]
    if trouble := find_disk_trouble(last_words):
        return Judgement(Verdict.ABORTED, error=clean.error(trouble))
    category = next((one for line in last_words if (one := categorise([line])) in OF_THE_MACHINE), Category.OTHER)
    return Judgement(Verdict.CRASHED, category, _death(outcome.exit_code), clean.output(outcome.output) or None)


def second_opinion(first: Judgement, second: Judgement) -> Judgement:
    """What two fresh tries come to."""
    if second.verdict is Verdict.ABORTED or first.category is Category.OOM:
        return second  # memory ran out while the machine was shared: only the try alone counts
    if first.verdict is second.verdict and _error_class(first) == _error_class(second):
        return second
    reason = f"first {_in_short(first)}; then {_in_short(second)}"
    return Judgement(Verdict.FLAKY, first.category, reason, first.traceback)


def _all_passed(report: WorkerReport, job: Job) -> bool:
    return all(report.phases.get(phase) == "passed" for phase in (["call"] if job.target.is_script else _PHASES))


def _judge_error(
    chain: Sequence[Raised], job: Job, modules: Mapping[str, str], clean: Cleaner, output: str
) -> Judgement:
    header = job.target.header or Header()
    traceback = clean.traceback(chain)
    # Libraries wrap a full disk in errors of their own, which may look like the known one.
    if (known := first_match(header.patterns, chain)) and not find_disk_trouble(chain):
        return Judgement(Verdict.REPRODUCED, header.category, clean.error(_said(known)), traceback)
    named = {pin.name for pin in job.combination.pins} | set(modules.values())
    # A script may catch its own failed import, and leave with advice.
    culprit = chain[1] if len(chain) > 1 and _is_guard(chain[0]) else chain[0]
    if trouble := find_trouble(chain, on_gpu=job.gpu is not None) or _undeclared(culprit, modules, named):
        return Judgement(Verdict.ABORTED, error=clean.error(trouble), traceback=traceback)
    if job.gpu is None and (need := wants_a_gpu(chain)):
        return Judgement(Verdict.SKIPPED, error=clean.error(need), traceback=traceback)
    verdict = Verdict.UNIMPORTABLE if _while_importing(chain, modules, named) else Verdict.FAILED
    return Judgement(verdict, categorise(chain), clean.error(_said(chain[0]) + _complaint(chain[0], output)), traceback)


def _is_guard(raised: Raised) -> bool:
    return raised.name in ("SystemExit", "ImportError", "RuntimeError") and not any(map(in_library, raised.frames))


def _undeclared(raised: Raised, modules: Collection[str], named: Collection[str]) -> str | None:
    """The target itself uses something that nobody asked to install."""
    if raised.name == "FixtureLookupError":
        return f"{_said(raised)}; pytest knows no such fixture, so add its plugin with --with"
    if raised.name == "Failed" and "async def functions are not natively supported" in raised.message:
        return "pytest needs a plugin for async tests, so add one, as in --with pytest-asyncio"
    top = (raised.module or "").partition(".")[0]
    if raised.name != "ModuleNotFoundError" or not top or top in modules or _distribution(top) in named:
        return None
    if not raised.frames or any(map(in_library, raised.frames)) or top in sys.stdlib_module_names:
        return None
    return f"{_said(raised)}; it is not among the target's dependencies, so add --with {_distribution(top)}"


def _while_importing(chain: Sequence[Raised], modules: Collection[str], named: Collection[str]) -> bool:
    for raised in chain:
        if any(frame.function == "<module>" and in_library(frame) for frame in raised.frames):
            return True
        top = (raised.module or "").partition(".")[0]
        if top and (top in modules or _distribution(top) in named):
            return True
        if raised is chain[0] and "builtins.ImportError" not in raised.classes and "import" not in raised.message:
            return False  # an import that failed earlier was dealt with; this error is another
    return False


def _distribution(module: str) -> str:
    return _INSTALLED_AS.get(module) or canonicalize_name(module)


def _said(raised: Raised) -> str:
    return f"{raised.name}: {raised.message}" if raised.message else raised.name


def _complaint(raised: Raised, output: str) -> str:
    """argparse prints what is wrong with the arguments, and raises a bare SystemExit(2)."""
    is_argparse = raised.name == "SystemExit" and raised.frames and raised.frames[-1].file.endswith("/argparse.py")
    said = re.findall(r": error: (.*)", output) if is_argparse else []
    return f" ({said[-1]})" if said else ""


def _death(exit_code: int) -> str:
    if exit_code < 0:
        known = -exit_code in set(signal.Signals)
        return f"killed by {signal.Signals(-exit_code).name if known else f'signal {-exit_code}'}"
    return f"the process left with status {exit_code} before the case had ended"


def _error_class(judgement: Judgement) -> str:
    named = re.match(r"[A-Z]\w+", judgement.error or "")
    return named[0] if named else ""


def _in_short(judgement: Judgement) -> str:
    return f"{judgement.verdict} ({judgement.error[:300]})" if judgement.error else judgement.verdict
