"""The search against rows whose truth is known."""

import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from gpumatrix.bisect.constraint import specifier, to_avoid
from gpumatrix.bisect.outcomes import Outcome, outcome_of
from gpumatrix.bisect.search import Strategy, changes, filled, known, stretches, wanted
from gpumatrix.model.words import Verdict
from support.cells import cell

PASS, ONE, OTHER = Outcome(Verdict.PASS), Outcome(Verdict.FAILED, "one"), Outcome(Verdict.FAILED, "other")
seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)


@st.composite
def rows(draw):
    """Versions, and each one's outcome in runs of random length; None is unknown."""
    runs = draw(
        st.lists(st.tuples(st.sampled_from([PASS, ONE, OTHER, None]), st.integers(1, 7)), min_size=1, max_size=9)
    )
    truth = [outcome for outcome, length in runs for _ in range(length)]
    starts_a_minor = draw(st.lists(st.integers(0, 4), min_size=len(truth), max_size=len(truth)))
    return [f"1.{starts_a_minor[: at + 1].count(0)}.{at}" for at in range(len(truth))], truth


def search(versions, truth, strategy, patience=None):
    parts, seen = stretches(versions, strategy), {}
    while probes := wanted(parts, seen, patience):
        assert not probes & set(seen), "a release is probed twice"
        seen |= {at: truth[at] for at in probes}
    return seen


def true_changes(truth):
    with_outcome = [at for at, outcome in enumerate(truth) if outcome]
    return [(a, b) for a, b in zip(with_outcome, with_outcome[1:], strict=False) if truth[a] != truth[b]]  # noqa: RUF007


@seeded
@given(rows(), st.sampled_from(Strategy))
def test_no_boundary_is_false_and_every_bracketed_one_is_found(row, strategy):
    versions, truth = row
    seen = search(versions, truth, strategy)
    found = changes(seen)
    assert set(found) <= set(true_changes(truth))
    for before in known(seen):
        for after in known(seen):
            if before < after and truth[before] != truth[after]:
                assert any(before <= a and b <= after for a, b in found)
    if strategy is Strategy.EXHAUSTIVE:
        assert found == true_changes(truth)


@seeded
@given(rows())
def test_by_default_only_what_comes_and_goes_inside_one_minor_can_be_missed(row):
    versions, truth = row
    seen = search(versions, truth, Strategy.MINORS)
    for minor in {version.split(".")[1] for version in versions}:
        own = [at for at, version in enumerate(versions) if version.split(".")[1] == minor and truth[at]]
        assert {*own[:1], *own[-1:]} <= set(seen)
    for before, after in set(true_changes(truth)) - set(changes(seen)):
        assert versions[before].split(".")[1] == versions[after].split(".")[1]


@seeded
@given(rows(), st.sampled_from(Strategy))
def test_an_unknown_release_is_never_given_an_outcome_once_probed(row, strategy):
    versions, truth = row
    seen = search(versions, truth, strategy)
    told = filled(len(truth), seen)
    assert all(told[at] == truth[at] for at in seen)
    assert all(told[at] is None for before, after in changes(seen) for at in range(before + 1, after))


@seeded
@given(rows(), st.sampled_from(Strategy))
def test_the_constraint_admits_every_pass_and_no_failure(row, strategy):
    versions, truth = row
    seen = search(versions, truth, strategy)
    told = filled(len(truth), seen)
    bounds = specifier(versions, to_avoid(len(truth), [seen]))
    assert (bounds is not None) == (PASS in told and bool({ONE, OTHER} & set(told)))
    for version, outcome in zip(versions, told, strict=True):
        if bounds and outcome:
            assert (version in SpecifierSet(bounds)) == (outcome == PASS)


@pytest.mark.parametrize("boundary", [1, 333, 999])
def test_halving_is_logarithmic(boundary):
    truth = [PASS] * boundary + [ONE] * (1000 - boundary)
    seen = search([f"1.{at}" for at in range(1000)], truth, Strategy.QUICK)
    assert changes(seen) == [(boundary - 1, boundary)]
    assert len(seen) <= 2 + math.ceil(math.log2(1000))


def test_patience_ends_the_walk_through_a_long_block_of_unknowns():
    seen = search([f"1.{at}" for at in range(1000)], [PASS] * 100 + [None] * 800 + [ONE] * 100, Strategy.QUICK, 10)
    [(before, after)] = changes(seen)
    assert before < 100 and after >= 900 and len(seen) < 25


def test_xformers_counts_its_minors_in_the_third_place():
    versions = ["0.0.27", "0.0.27.post1", "0.0.27.post2", "0.0.28", "0.0.28.post1"]
    assert stretches(versions, Strategy.MINORS) == [range(3), range(3, 5)]


def test_a_long_failing_minor_is_one_clause_and_a_pre_release_stays_admitted():
    versions = ["1.0", *(f"1.1.{patch}" for patch in range(5)), "2.0rc1", "2.0"]
    assert specifier(versions, {1, 2, 3, 4, 5, 7}) == "!=1.1.*,<=2.0rc1"


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("ValueError: size (2, 1, 8, 16), not -0.5", "ValueError: size (2, 1, 40, 8), not 1e-05", True),
        ("OSError: no '/tmp/gm-ab/x.bin' at 0x7f3a12", "OSError: no '/var/cd/y.pt' at 0x…", True),
        ("ImportError: no 'a' in 'hub' (hub/__init__.py)", "ImportError: no 'a' in 'hub' (hub/api.py)", True),
        ("ImportError: no 'a' in 'hub' (hub/__init__.py)", "ImportError: no 'b' in 'hub' (hub/__init__.py)", False),
        ("ValueError: bad mask", "TypeError: bad mask", False),
    ],
)
def test_errors_are_the_same_when_only_numbers_paths_or_addresses_differ(one, other, same):
    assert (outcome_of(cell("failed", error=one), None) == outcome_of(cell("failed", error=other), None)) == same


def test_a_signature_matches_an_error_or_its_cause_but_no_source_line():
    traceback = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    check(mask)\nKeyError: cache'
    failed = cell("failed", error="RuntimeError: wrapped", traceback=traceback)
    assert [bool(outcome_of(failed, re.compile(text))) for text in ("wrap", "Key.*cache", "mask")] == [
        True,
        True,
        False,
    ]
