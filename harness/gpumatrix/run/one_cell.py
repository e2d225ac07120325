"""Execute, judge and retry one cell."""

import os

from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.execute.local import Executor
from gpumatrix.execute.task import Task
from gpumatrix.judge.verdicts import judge, second_opinion
from gpumatrix.model.cell import Cell, Judgement
from gpumatrix.model.errors import CannotRun, as_refusal
from gpumatrix.model.outcome import Outcome
from gpumatrix.model.words import UNEXPECTED, Category, Verdict
from gpumatrix.run.records import Work, cleaner, measured, not_run


class Finished(Struct, frozen=True):
    cell: Cell
    tests: tuple[str, ...] = ()  # all of the target's, as this process collected them


def run_cell(work: Work, task: Task, executor: Executor) -> Finished:
    try:
        outcome, judgement = _try(work, task, executor)
        tests = outcome.report.tests if outcome.report else ()
        task = replace(task, test=(outcome.report and outcome.report.test) or task.test)
        if outcome.forked and judgement.verdict in (*UNEXPECTED, Verdict.ABORTED):
            forked = judgement
            outcome, judgement = _try(work, task, executor, after=(outcome, judgement))
            is_confirmed = (
                second_opinion(forked, judgement).verdict is forked.verdict is judgement.verdict
            )  # if not, fresh overrules fork
        else:
            is_confirmed = False
        if judgement.verdict in UNEXPECTED and not is_confirmed:
            again, second = _try(work, task, executor, after=(outcome, judgement))
            judgement = second_opinion(judgement, second)
            outcome = again if again.report and again.report.test else outcome
        tests = (outcome.report.tests if outcome.report else ()) or tests
    except (CannotRun, OSError) as trouble:
        return Finished(not_run(work.job, work.lock, as_refusal(trouble), executor.conditions, task.test))
    return Finished(measured(work, task.environment, task.test, outcome, judgement), tests)


def _try(
    work: Work, task: Task, executor: Executor, after: tuple[Outcome, Judgement] | None = None
) -> tuple[Outcome, Judgement]:
    tried = executor.run(task, work.lock, fresh=after is not None, alone=after is not None and _may_be_crowding(*after))
    outcome, scratch = tried.outcome, tried.scratch
    paths = {f"{folder}/": "" for folder in task.environment.bytecode}
    paths |= {
        f"{scratch.mirror}{os.path.dirname(task.job.target.path)}/": "",
        f"{scratch.mirror}{executor.conditions.cwd}": ".",
        str(scratch.mirror): "",
        str(scratch.folder): "<scratch>",
    }
    return outcome, judge(outcome, task.job, task.environment.modules, cleaner(task.job, executor.conditions, paths))


def _may_be_crowding(outcome: Outcome, judgement: Judgement) -> bool:
    was_killed = judgement.verdict is Verdict.CRASHED and outcome.exit_code == -9
    return was_killed or judgement.verdict is Verdict.TIMED_OUT or judgement.category is Category.OOM
