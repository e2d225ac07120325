"""Collects a file under pytest and runs one of its tests."""

from __future__ import annotations

import sys
from collections.abc import Generator
from typing import Any

import pytest

from . import plugin
from .channel import Channel
from .collected import Collected
from .record import Record, text


def run_one_test(task: dict[str, Any], record: Record, channel: Channel) -> None:
    sys.argv = ["pytest", task["run_as"], *task["arguments"]]
    status = pytest.main(sys.argv[1:], plugins=[_OneTest(Collected(task, record, channel), record)])
    if not ({"raised", "skipped", "test", "trouble"} & set(record.facts)):
        if status == pytest.ExitCode.NO_TESTS_COLLECTED:
            record.update(skipped="pytest found no tests in it")
        elif status in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.INTERNAL_ERROR):
            record.update(trouble="pytest could not start")
    record.finish()


class _OneTest:
    def __init__(self, collected: Collected, record: Record) -> None:
        self._collected = collected
        self._record = record

    def pytest_addoption(self, pluginmanager: pytest.PytestPluginManager) -> None:
        pluginmanager.register(plugin, "gpumatrix")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo and outcome.excinfo[1].__cause__:  # a conftest.py did not load
            self._ended_by(outcome.excinfo[1].__cause__)
        elif outcome.excinfo and isinstance(outcome.excinfo[1], pytest.skip.Exception):
            self._ended_by(outcome.excinfo[1])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        if hasattr(config.option, "numprocesses"):  # xdist, from the user's addopts, would run it elsewhere
            config.option.numprocesses, config.option.dist = 0, "no"
        config.stash[plugin.ON_STAND_IN] = self._stand_in
        yield

    def pytest_exception_interact(self, call: pytest.CallInfo[Any], report: object) -> None:
        if isinstance(report, pytest.CollectReport) and call.excinfo:
            error = call.excinfo.value
            wrapped = (
                isinstance(error, pytest.Collector.CollectError) or type(error).__name__ == "ConftestImportFailure"
            )
            self._ended_by(error.__cause__ if wrapped and error.__cause__ else error)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped and isinstance(report.longrepr, tuple):
            self._record.update(skipped=text(report.longrepr[2]).removeprefix("Skipped: "))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        tests = {text(item.nodeid.partition("::")[2] or item.name): item for item in session.items}
        chosen = None if "raised" in self._record.facts or not tests else self._collected.next_test(list(tests))
        session.items[:] = [tests[chosen]] if chosen in tests else []
        if session.items:
            workaround = session.items[0].get_closest_marker("workaround") is not None
            self._record.update(tests=list(tests), test=chosen, workaround=workaround)
        elif chosen:
            self._record.update(trouble="pytest did not find this test again; its id must not change between processes")
        with self._collected.watching_imports():
            yield
        if session.items:
            self._collected.after_test()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> Generator[None, Any, None]:
        self._collected.after_call()
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        report = (yield).get_result()
        # By the exception, not the report's outcome: an xfail mark turns a failure into a skip.
        if call.excinfo:
            state = self._ended_by(call.excinfo.value)
        elif report.failed and "[XPASS(strict)]" not in str(report.longrepr):
            state = self._ended_by(AssertionError(report.longreprtext))  # a plugin failed it
        else:
            state = "passed"
        if type(report).__name__ != "SubtestReport":
            self._record.update(phases={**self._record.facts.get("phases", {}), call.when: state})

    def _ended_by(self, error: BaseException) -> str:
        if isinstance(error, (pytest.skip.Exception, pytest.xfail.Exception)):
            expected = error.__context__ if isinstance(error, pytest.xfail.Exception) else None
            if expected is None:
                self._record.update(skipped=text(error.msg or "the test skipped"))
                return "skipped"
            error = expected
        self._record.fail(error)
        return "failed"

    def _stand_in(self, description: str) -> None:
        self._record.update(stand_ins=sorted({*self._record.facts.get("stand_ins", ()), text(description)}))
