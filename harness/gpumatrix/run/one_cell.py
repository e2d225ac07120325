"""Execute, judge and retry one cell."""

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
        outcome, judgement = _try(task, executor, alone=False)
        tests = outcome.report.tests if outcome.report else ()
        task = replace(task, test=(outcome.report and outcome.report.test) or task.test)
        if judgement.verdict in UNEXPECTED:
            again, second = _try(task, executor, alone=_may_be_crowding(outcome, judgement))
            judgement = second_opinion(judgement, second)
            if again.report and (again.report.tests or not tests):
                outcome, tests = again, again.report.tests
    except (CannotRun, OSError) as trouble:
        return Finished(not_run(work.job, work.lock, as_refusal(trouble), executor.conditions, task.test))
    return Finished(measured(work, task.environment, task.test, outcome, judgement), tests)


def _try(task: Task, executor: Executor, *, alone: bool) -> tuple[Outcome, Judgement]:
    outcome, scratch = executor.run(task, alone=alone)
    paths = {f"{folder}/": "" for folder in task.environment.bytecode}
    paths |= {
        f"{scratch.mirror}{executor.conditions.cwd}": ".",
        str(scratch.mirror): "",
        str(scratch.folder): "<scratch>",
    }
    return outcome, judge(outcome, task.job, task.environment.modules, cleaner(task.job, executor.conditions, paths))


def _may_be_crowding(outcome: Outcome, judgement: Judgement) -> bool:
    was_killed = judgement.verdict is Verdict.CRASHED and outcome.exit_code == -9
    return was_killed or judgement.verdict is Verdict.TIMED_OUT or judgement.category is Category.OOM
