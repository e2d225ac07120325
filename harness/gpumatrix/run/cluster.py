"""The cells of a run, on Dask workers that share no disk with it. Dask carries them; run/dispatch.py places them."""

import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import distributed

from gpumatrix.model.cell import Cell
from gpumatrix.model.errors import CannotRun, UsageError
from gpumatrix.model.job import Gpu, Job, Refusal
from gpumatrix.model.words import Verdict
from gpumatrix.run import visit
from gpumatrix.run.budget import has_passed
from gpumatrix.run.dispatch import Errand, Hand, Waiting, can_take, torch_build
from gpumatrix.run.listener import Listener
from gpumatrix.run.luggage import missed_file, pack
from gpumatrix.run.one_cell import Finished
from gpumatrix.run.records import Work, not_run
from gpumatrix.run.schedule import Left, tests_done, tests_found

if TYPE_CHECKING:
    from gpumatrix.run.flow import Setup

PATIENCE_SECONDS = 60  # for a first worker, and for one to take a lost one's place
TRIES = 3  # so that a cell which kills its machine does not go through the fleet
# Cells share a GPU while its memory allows, which each worker's own slots see to.
GPU_SHARE = 1 / 16

_Handler = Callable[[Any], None]  # gets the answer, or the exception in its place


@contextmanager
def connect(address: str, jobs: int | None) -> Iterator["Cluster"]:
    """TLS and timeouts come from Dask's own configuration."""
    try:
        client: Any = distributed.Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
    except (ValueError, TypeError) as error:
        raise UsageError(f"--cluster {address}: {error}") from None
    except (OSError, RuntimeError) as error:
        raise CannotRun(Verdict.ABORTED, f"--cluster: no Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
        except TimeoutError:
            raise CannotRun(Verdict.ABORTED, f"--cluster: the scheduler at {address} has no workers") from None
        cluster = Cluster(client, jobs)
        try:
            yield cluster
        finally:
            cluster.leave()


class Cluster:
    def __init__(self, client: Any, jobs: int | None) -> None:
        self._client, self._jobs = client, jobs
        self._calls: dict[Any, tuple[str, _Handler]] = {}
        self._hands: dict[str, Hand] = {}
        self._greeted: set[str] = set()
        self._keys: list[set[str]] = []
        self._numbers: dict[Job, int] = {}
        self._brief: visit.Brief | None = None
        self._last_loss = -float("inf")
        self._answered = threading.Event()
        self._notices: list[str] = []
        self.gpus = self._find_gpus()

    def survey(self, works: Sequence[Work], setup: "Setup") -> list[list[str]]:
        """Tells every worker of the jobs. Returns the keys that each job's result would have on them."""
        self.leave()
        luggage = pack(works, setup.conditions.cwd, never=list(filter(None, [setup.results, setup.baseline])))
        variables = tuple(name for name in setup.conditions.pass_env if name in os.environ)
        name = secrets.token_hex(8)
        self._brief = visit.Brief(name, visit.edition(), works, setup.conditions, setup.isolation, variables, luggage)
        self._numbers = {work.job: number for number, work in enumerate(works)}
        self._keys = [set() for _ in works]
        self._greet(self._present())
        while self._calls and not has_passed(setup.deadline):
            self._hear()
        return [sorted(keys) for keys in self._keys]

    def run(
        self, works: Sequence[Work], keep: Callable[[Cell], None], listener: Listener, deadline: float | None
    ) -> list[Left]:
        assert self._brief
        brief, waiting, running = self._brief, Waiting(), set[Errand]()
        for work in works:
            waiting.add(Errand(self._numbers[work.job], work))

        def abort(errand: Errand, reason: str) -> None:
            keep(
                not_run(
                    errand.work.job, errand.work.lock, Refusal(Verdict.ABORTED, reason), brief.conditions, errand.test
                )
            )

        def ended(address: str, hand: Hand, errand: Errand, answer: Finished | Exception) -> None:
            hand.busy -= 1
            running.remove(errand)
            # Whoever comes up at a lost worker's address is another worker.
            again = replace(errand, failures=(*errand.failures, (address * (address in self._hands), _why(answer))))
            is_lost = isinstance(answer, Exception)
            is_aborted = isinstance(answer, Finished) and answer.cell.verdict is Verdict.ABORTED
            others_can = any(can_take(*worker, again) for worker in self._hands.items())
            if len(again.failures) < TRIES and (is_lost or (is_aborted and others_can)):
                waiting.add(again)
            elif isinstance(answer, Exception):
                abort(errand, f"{TRIES} workers failed while they ran it; the last: {_why(answer)}")
            else:
                others = tests_found(errand.work, errand.test, answer)
                listener.found_tests(len(others))
                for test in others:
                    waiting.add(Errand(errand.number, errand.work, test))
                if answer.cell.verdict is not Verdict.PASS and (
                    name := missed_file(answer.cell, errand.work.job.target)
                ):
                    abort(replace(errand, test=answer.cell.test), f"it needs {name}, which is not sent to workers")
                else:
                    keep(answer.cell)

        while not has_passed(deadline):
            for address, hand in self._hands.items():
                while hand.busy < hand.slots and (errand := waiting.take(address, self._hands)):
                    hand.busy += 1
                    running.add(errand)
                    task = (brief.name, errand.number, errand.test, () if errand.test else tests_done(errand.work))
                    handler = partial(ended, address, hand, errand)
                    self._submit(address, handler, visit.run_one, *task, resources=_resources(errand.work.job))
            if not self._calls and (not waiting or time.monotonic() > self._last_loss + PATIENCE_SECONDS):
                for errand in waiting.drain():
                    obstacles = {hand.obstacles.get(errand.number, "") for hand in self._hands.values()} - {""}
                    obstacles |= {why for _, why in errand.failures}
                    abort(errand, f"no worker can run it: {'; '.join(sorted(obstacles)) or 'none is left'}")
                break
            self._hear()
            while self._notices:
                listener.notice(self._notices.pop(0))
        return [(errand.work, errand.test) for errand in (*running, *waiting.drain())]

    def leave(self) -> None:
        """Stops the cells that still run, and frees what workers hold."""
        self._calls.clear()
        if self._brief and (present := [address for address in self._present() if address in self._greeted]):
            with suppress(OSError):
                self._client.run(visit.leave, self._brief.name, workers=present, on_error="ignore")
        self._hands, self._greeted, self._brief = {}, set(), None

    def _find_gpus(self) -> list[Gpu]:
        """Of each kind, those of the one worker that has most: a case's GPUs must be in one machine."""
        answers: list[list[Gpu] | Exception] = []
        for address in self._present():
            self._submit(address, answers.append, visit.own_gpus)
        while self._calls:
            self._hear()
        if all(isinstance(answer, Exception) for answer in answers):
            raise CannotRun(
                Verdict.ABORTED, f"--cluster: no worker answers; is gpumatrix installed there? {answers[:1]}"
            )
        machines = [answer for answer in answers if isinstance(answer, list)]
        kinds = [[gpu for gpu in gpus if gpu.name == one.name] for gpus in machines for one in gpus]
        best = {its[0].name: its for its in sorted(kinds, key=lambda its: (len(its), its[0].driver))}
        return [gpu for name in sorted(best) for gpu in best[name]]

    def _present(self) -> dict[str, int]:
        """Each worker's threads. A lost scheduler has no workers."""
        with suppress(OSError, RuntimeError):
            return self._client.nthreads() if self._client.status == "running" else {}
        return {}

    def _greet(self, present: dict[str, int]) -> None:
        for address in sorted(set(present) - self._greeted) if self._brief else ():
            self._greeted.add(address)
            hand = Hand(min(present[address], self._jobs or present[address]))
            self._submit(address, partial(self._offered, address, hand), visit.arrive, self._brief)

    def _offered(self, address: str, hand: Hand, offers: list[visit.Offer] | Exception) -> None:
        assert self._brief
        if isinstance(offers, Exception):
            self._notices.append(f"The worker {address} is not used: {offers}.")
            return
        for number, (work, offer) in enumerate(zip(self._brief.works, offers, strict=True)):
            if offer.key:
                self._keys[number].add(offer.key)
            else:
                hand.obstacles[number] = offer.obstacle or ""
            if offer.is_installed:
                hand.environments.add(work.lock.name)
                hand.builds.add(torch_build(work))
        if offers and len(hand.obstacles) == len(offers):
            self._notices.append(f"The worker {address} is not used: {offers[0].obstacle}.")
        self._hands[address] = hand

    def _submit(
        self, address: str, handler: _Handler, call: Callable[..., object], *arguments: object, **how: Any
    ) -> None:
        # Bound beforehand, or Dask would search the arguments for tasks of its own.
        key = f"gpumatrix-{call.__name__}-{secrets.token_hex(8)}"
        future = self._client.submit(partial(call, *arguments), key=key, workers=[address], **how)
        future.add_done_callback(lambda _: self._answered.set())
        self._calls[future] = address, handler

    def _hear(self) -> None:
        """Handles the answers of the next second, and the workers that came or went."""
        self._answered.wait(1)
        self._answered.clear()
        present = self._present()
        for address in set(self._hands) - set(present):
            del self._hands[address]
            self._last_loss = time.monotonic()
            self._notices.append(f"The worker {address} is lost; its cells go to the others.")
        self._greeted &= set(present)
        for future, (address, handler) in list(self._calls.items()):
            if future.done() or address not in present:
                del self._calls[future]
                handler(_answer(future) if address in present else ConnectionError("the worker was lost"))
        self._greet(present)


def _answer(future: Any) -> Any:
    try:
        return future.result(timeout=PATIENCE_SECONDS)  # it may be lost even now, and Dask would wait for its return
    except Exception as error:  # whatever went wrong on a worker says nothing of the cell
        return error


def _why(answer: Finished | Exception) -> str:
    return answer.cell.error or "" if isinstance(answer, Finished) else f"{type(answer).__name__}: {answer}"


def _resources(job: Job) -> dict[str, float] | None:
    need = job.target.header and job.target.header.gpu_need
    return {visit.RESOURCE: need.count if need and need.count > 1 else GPU_SHARE} if job.gpu else None
