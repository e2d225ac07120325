"""The corpus, held against its published results."""

import re
from collections import Counter
from datetime import date, timedelta

import pytest

from gpumatrix.advise.advice import advise
from gpumatrix.machine.paths import PUBLISHED
from gpumatrix.model.words import CPU, RAN, Kind, Verdict
from gpumatrix.plan.targets import corpus
from gpumatrix.report.published import readme
from gpumatrix.results.load import load_cells
from gpumatrix.results.releases import read_releases
from gpumatrix.results.trials import Finding, having, library, own_packages, trials

REPORTED = [case for case in corpus() if case.header.kind is not Kind.HEALTH]
WAITING_FOR_A_GPU = {
    "flash_attn_causal_alignment",
    "gpu_device_assert",
    "gpu_flash_attn",
    "gpu_int4",
    "gpu_sdpa_efficient",
    "gpu_sdpa_flash",
    "gpu_xformers",
    "health_flash_attention",
    "sdpa_batch_limit",
    "sdpa_mask_pointer_alignment",
    "xformers_enable_on_flux",
}
WAITING_FOR_RELEASE_WHEELS = {"flash_attn_undefined_symbol"}
MEASURED = [case for case in REPORTED if case.name not in WAITING_FOR_A_GPU | WAITING_FOR_RELEASE_WHEELS]


@pytest.fixture(scope="module")
def cells():
    return load_cells([], published=True)


def test_the_cases_without_results_are_those_that_wait_for_a_gpu(cells):
    ran = {cell.target for cell in cells if cell.verdict in RAN}
    waiting = [case for case in corpus() if case.name not in ran]
    assert {case.name for case in waiting if case.header.gpu_need} == WAITING_FOR_A_GPU
    assert {case.name for case in waiting if not case.header.gpu_need} == WAITING_FOR_RELEASE_WHEELS


@pytest.mark.parametrize("case", MEASURED, ids=lambda case: case.name)
def test_a_case_fails_as_reported_and_passes_elsewhere_or_with_its_workaround(cells, case):
    own = [cell for cell in cells if cell.target == case.name]
    assert {cell.source_hash for cell in own} == {case.source_hash}, (
        "it has changed; docs/corpus.md says how to refresh"
    )
    found = trials(own, case)
    assert having(found, Finding.AFFECTED)
    assert having(found, Finding.CLEAR) or any(cell.workaround and cell.verdict is Verdict.PASS for cell in own)


def test_each_case_has_a_report_of_its_own_a_cause_and_a_way_out():
    for case in REPORTED:
        header = case.header
        assert header.report and header.signatures and header.cause, case.name
        assert header.fixed_in or header.workaround, case.name
    assert len({case.header.report for case in REPORTED}) >= len(REPORTED) - 2  # two founding reports have two cases


def test_the_corpus_is_as_broad_as_promised(cells):
    assert sum(cell.verdict in RAN for cell in cells) >= 1500
    assert sum(path.stat().st_size for path in PUBLISHED.iterdir()) < 10_000_000
    reproduced = {cell.target for cell in cells if cell.verdict is Verdict.REPRODUCED and cell.device == CPU}
    shown = [case for case in REPORTED if case.name in reproduced]
    assert len(shown) >= 40
    wanted = Counter({"dtype": 8, "mask-size": 8, "int4-pack": 4, "abi": 4, "wrong-result": 4})
    assert wanted - Counter(case.header.category for case in shown) == Counter()
    libraries = Counter(name for case in shown for name in {library(case), *own_packages(case)})
    assert min(libraries[name] for name in ("diffusers", "flash-attn", "xformers")) >= 5


def test_eight_cases_fail_on_a_release_of_the_last_year(cells):
    releases, since = read_releases([PUBLISHED]), max(cell.time for cell in cells).date() - timedelta(days=365)
    recent = {
        cell.target
        for cell in cells
        for name, version in cell.combination.items()
        if cell.verdict is Verdict.REPRODUCED and (day := releases.get(name, {}).get(version))
        if date.fromisoformat(day) >= since
    }
    assert len(recent) >= 8


@pytest.mark.parametrize("case", MEASURED, ids=lambda case: case.name)
def test_advice_brings_in_no_package_that_is_foreign_to_the_case(cells, case):
    way_out = advise(cells, case, read_releases([PUBLISHED])).way_out
    named = set(re.findall(r"([\w-]+)[<=>]", way_out.command)) if way_out else set()
    assert named <= {*own_packages(case), "numpy", "huggingface-hub", "setuptools"}


def test_the_page_is_that_of_the_records(cells):
    assert (PUBLISHED / "README.md").read_text("utf-8") == readme(cells, corpus(), read_releases([PUBLISHED]))
