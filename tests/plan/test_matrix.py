"""Matrix files and options -> combinations."""

import itertools
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpumatrix.model.errors import UsageError
from gpumatrix.model.job import Pin, Source
from gpumatrix.plan.grid import Grid, points

GRID = "[[grid]]\n"


def pinned(made):
    return [" ".join(pin.value for pin in job.combination.pins) for job in made.jobs]


def case(user, *dependencies, name="case.py", more=""):
    header = f"# /// script\n# dependencies = {list(dependencies)}\n# [tool.gpumatrix]\n# {more}\n# ///\n"
    user.write(name, header + "def test_it(): pass")
    return [name]


@pytest.mark.parametrize(
    ("axis", "expected"),
    [
        ('["1.0.1", "v1.1.0", "==1.0.1"]', ["1.0.1", "1.1"]),
        ('{ range = ">=1" }', ["1.0", "1.0.1", "1.1", "1.10"]),  # neither the yanked one nor the pre-release
        ('{ range = "<1.10", pick = "minor" }', ["1.0.1", "1.1"]),
        ('{ pick = "minor", last = 2 }', ["1.1", "1.10"]),
        ('">=1.1"', ["1.1", "1.10"]),
        ('"1.0.*"', ["1.0", "1.0.1"]),
        ('"1.0"', ["1.0.1"]),
        ("1.10", ["1.10"]),
        ('["Latest", "1.10.0", "absent"]', ["1.10", "absent"]),
        ('["1.2.0", "2.0rc1"]', ["1.2", "2.0rc1"]),
    ],
)
def test_values_of_an_axis(plan, axis, expected):
    assert pinned(plan(f"{GRID}lib = {axis}")) == expected


def test_a_grid_is_a_product_less_its_exclusions(plan):
    made = plan("""
        [[grid]]
        lib = ["1.0.1", "1.1", "absent"]
        torch = ["2.1.2", "2.4.0", "2.4.1"]
        exclude = [{ torch = "2.4", lib = "<1.1" }, { torch = ["2.1.2", "2.4.0"], lib = "absent" }]
    """)
    assert sorted(pinned(made)) == ["1.0.1 2.1.2", "1.1 2.1.2", "1.1 2.4.0", "1.1 2.4.1", "absent 2.4.1"]


def test_grids_add_up_without_repeats_and_one_can_be_chosen(plan):
    matrix = f'{GRID}name = "a"\nlib = ["1.0", "1.1"]\n{GRID}name = "b"\nlib = ["1.1", "1.10"]'
    assert pinned(plan(matrix)) == ["1.0.1", "1.1", "1.10"]
    assert pinned(plan(matrix, grids=("b",))) == ["1.1", "1.10"]


def test_a_matrix_as_people_type_it_is_the_clean_one(plan):
    clean = plan(f"""{GRID}flash-attn = ["2.6.3"]\ntorch = ["2.10.0"]\npython = ["3.10", "3.11"]\ncuda = ["12.8"]
        as-of = "2026-02-01"\nexclude = [{{ python = "3.11", cuda = "12.8" }}]""")
    untidy = '\ufeff[grid]\r\nFlash_Attn = " v2.6.3"\r\nTorch = 2.10\r\npython = [3.10, "py311"]\r\nCUDA = "cu128"\r\n'
    untidy += 'as_of = 2026-02-01\r\nexclude = { Python = "py311", cuda = 128 }'
    assert plan(untidy.encode()) == clean
    assert [job.combination.python for job in clean.jobs] == ["3.10"]


def test_axes_apply_to_what_a_case_lists_and_options_always(plan, user):
    targets = [*case(user, "lib>=1.1"), *case(user, "torch", name="other.py")]
    matrix = f'{GRID}lib = ["1.0", "1.1", "absent"]\ntorch = ["2.1.2", "2.4.1"]'
    made = plan(matrix, targets=targets)
    assert pinned(made) == ["2.1.2", "2.4.1", "1.1"]
    assert [one.reason for one in made.left_out] == ["it needs lib>=1.1, not 1.0.1", "it needs lib, which is absent"]
    assert pinned(plan(matrix, targets=targets, requirements=["torch==2.4.0"])) == ["1.1 2.4.0", "2.4.0"]


def test_an_optional_dependency_may_be_absent(plan, user):
    targets = case(user, "lib", more='optional-dependencies = ["flash-attn"]')
    made = plan(f'{GRID}flash-attn = ["2.6.3", "absent"]', targets=targets)
    assert [job.combination.pin("flash-attn").source for job in made.jobs] == [Source.RELEASE, Source.ABSENT]


def test_an_axis_for_a_case_that_was_not_named_is_no_misspelling(plan, user):
    made = plan(f'{GRID}xformers = "0.0.28"\ntransformers = "4.48.0"', targets=case(user, "transformers"))
    assert pinned(made) == ["4.48.0"]


def test_overrides(plan):
    (job,) = plan(f'{GRID}torch = "2.4.1"\nlib = "1.1"\noverride = ["torch", "numpy<2"]').jobs
    assert {pin.name: pin.forced for pin in job.combination.pins} == {"lib": False, "torch": True}
    assert job.combination.overrides == ("numpy<2",)


def test_options_make_axes_and_requirements(plan):
    made = plan(requirements=["Torch==2.4", "torch == 2.1.2", "xformers<1"], over=["lib>=1.1"])
    assert pinned(made) == ["1.1 2.1.2", "1.10 2.1.2", "1.1 2.4.0", "1.10 2.4.0"]
    assert {job.combination.requirements for job in made.jobs} == {("xformers<1",)}


@pytest.mark.parametrize(
    ("dependencies", "options", "expected"),
    [
        ([], {"requirements": ["lib==1.1", "torch==2.1.2"]}, date(2024, 2, 8)),
        (["torch>=2.4"], {"requirements": ["lib==1.1"]}, date(2024, 7, 31)),
        (["lib==1.1"], {}, date(2024, 2, 8)),
        (["lib>=1.1"], {}, None),
        ([], {"requirements": ["lib==1.1"], "as_of": "NOW"}, None),
        ([], {"requirements": ["lib==1.1"], "as_of": "2023/5/1"}, date(2023, 5, 1)),
    ],
)
def test_the_date_at_which_the_rest_resolves(plan, user, dependencies, options, expected):
    (job,) = plan(targets=case(user, *dependencies), **options).jobs
    assert job.combination.as_of == expected


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ('lib = "1.1"\nexlude = [{ lib = "1.1" }]', r"m.toml, grid 1: unknown key 'exlude'. Did you mean 'exclude'"),
        ('troch = "2.4.1"', "no package 'troch'. Did you mean 'torch'"),
        ('with = "trasformers"', "Did you mean 'transformers'"),
        ('cases = ["hqq_int4_pak"]', "cases: .* Did you mean 'hqq_int4_pack'"),
        ('cases = ["hqq_int4_pack"]\nhqg = "0.2.0"', "uses the package 'hqg'. Did you mean 'hqq'"),
        ('lib = "abscent"', "lib: .* Did you mean 'absent'"),
        ('lib = { rnage = ">1" }', "Did you mean 'range'"),
        ('lib = { pick = "minors" }', "Did you mean 'minor'"),
        ('lib = ">=7"', "no release of lib is in the range"),
        ("lib = []", "at least one value"),
        ('lib = "1.1"\nLib = "1.0"', "given twice"),
        ('lib = "1.1"\nwith = "lib==1.0"', "is an axis and is also pinned"),
        ('lib = "1.1"\noverride = "lob"', "Did you mean 'lib'"),
        ('lib = "1.1"\nexclude = [{ lob = "1.1" }]', "Did you mean 'lib'"),
        ('lib = "1.1"\nexclude = [{ lib = ">=2" }]', "exclusion 1 matches nothing"),
        ('lib = "1.1"\nexclude = [{ lib = "1.1" }]', "leave no combination"),
        ('with = "--index-url=x"', "is not a requirement"),
        ('as-of = "01/02/2024"', "is not a date"),
        ('as-of = "2024111"', "is not a date"),
        ('cuda = "twelve"', "is not a CUDA build"),
        ("python = 3.1", "too old"),
        ("lib = 1.0.1", "line 2"),
        ('lib =\xa0"1.1"', r"lib =\\xa0"),
    ],
)
def test_a_slip_is_an_error_that_names_the_place(plan, body, said):
    with pytest.raises(UsageError, match=said) as caught:
        plan(GRID + body)
    assert str(caught.value).startswith("m.toml")


def test_a_billion_cells_are_refused_before_the_index_is_asked(plan, index):
    thousand = [f"1.0.{number}" for number in range(1000)]
    with pytest.raises(UsageError, match="1,000,000,000 combinations"):
        plan(f"{GRID}lib = {thousand}\ntorch = {thousand}\nxformers = {thousand}")
    assert index.requests == []


def test_pairs_cover_a_product_too_large_to_expand():
    axes = {name: [Pin(name, f"1.0.{number}") for number in range(10)] for name in "abcdefghi"}
    chosen = points(Grid(cover="pairs"), axes)
    assert len({pair for point in chosen for pair in itertools.combinations(point.values(), 2)}) == 36 * 100
    assert len(chosen) < 200


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(
    st.lists(st.integers(2, 4), min_size=4, max_size=4),
    st.lists(st.dictionaries(st.sampled_from("abcd"), st.sampled_from(["0", "1"]), min_size=2), max_size=3),
)
def test_pairs_lose_no_pair_to_exclusions(sizes, rules):
    axes = {name: [Pin(name, str(number)) for number in range(size)] for name, size in zip("abcd", sizes, strict=True)}
    exclude = tuple({name: (value,) for name, value in rule.items()} for rule in rules)
    every, chosen = (points(Grid(cover=cover, exclude=exclude), axes) for cover in ("all", "pairs"))

    def pairs(some):
        return {pair for point in some for pair in itertools.combinations(point.values(), 2)}

    assert all(point in every for point in chosen)
    assert pairs(chosen) == pairs(every)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"over": ["lib @ git+https://example.org/lib"]}, "give each lib with --with"),
        ({"over": ["python>=3.10"]}, "give each python with --python"),
        ({"overrides": ["lib"]}, "needs a version"),
        ({"targets": [""]}, "empty"),
    ],
)
def test_a_slip_on_the_command_line(plan, options, said):
    with pytest.raises(UsageError, match=said):
        plan(**options)
