import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpumatrix.advise.advice import advise
from gpumatrix.advise.companions import install, refit
from gpumatrix.model.words import Kind
from support.evidence import along, case, ran, released

LIB = case("torch", "lib", fixed_in="lib")
PAIR = case("torch", "lib", fixed_in="lib", kind=Kind.MISMATCH)
FIXED = along("lib", {"1": "pass", "3": "reproduced", "5": "reproduced", "7": "pass", "9": "pass"}, torch="2.4.1")


def pins(cells, target=LIB, **versions):
    way_out = advise(cells, target, {}, versions).way_out
    return way_out and way_out.pins


def test_with_no_versions_it_gives_the_range_the_fix_and_the_evidence():
    advice = advise(FIXED, LIB, released(lib="1 3 5 7 9"))
    assert advice.line == "pip install lib==7  # fixes it; measured on a CPU, not a GPU; affects lib 3 to 5"
    assert advice.fixed == "first fixed in lib 7; the latest, 9, passes"


@pytest.mark.parametrize(
    ("lib", "torch", "standing"),
    [
        ("3", "2.4.1+cu121", "measured"),
        ("3.0", "2.4.1", "measured"),
        ("3", "2.6.0", "inferred"),
        ("4", "2.4.1", "inferred"),
        ("2", "2.4.1", "possible"),
        ("7.dev0", "2.4.1", "possible"),
        ("7", "2.4.1", "outside"),
        ("0.5", "2.4.1", "outside"),
    ],
)
def test_measured_is_kept_apart_from_inferred(lib, torch, standing):
    advice = advise(FIXED, LIB, {}, {"lib": lib, "torch": torch})
    assert advice.standing == standing
    assert (advice.way_out is None) == (standing == "outside")


def test_the_fix_comes_before_a_nearer_release_that_avoids_the_bug():
    cells = FIXED + ran("pass", lib="3", torch="2.5.1")
    assert pins(cells, lib="3", torch="2.4.1") == {"lib": "7"}


def test_without_a_fix_a_downgrade_is_called_avoiding():
    advice = advise(along("lib", {"1": "pass", "2": "reproduced"}, torch="2.4.1"), LIB, {}, {"lib": "2"})
    assert advice.line == "pip install lib==1  # avoids it; measured on a CPU, not a GPU"


def test_an_intended_change_gives_the_workaround_first():
    target = case("lib", kind=Kind.USAGE, workaround="Pass a size.")
    assert advise(along("lib", {"1": "pass", "2": "reproduced"}), target, {}).line.startswith("Pass a size. Or: pip")
    never = advise(along("lib", {"1": "reproduced workaround:pass"}), target, {})
    assert never.line.startswith("Pass a size. No release is known to fix it (measured on a CPU, not a GPU).")


def test_a_pass_behind_a_stand_in_does_not_answer_a_real_failure():
    faked = {"stand_ins": ("a check replaces the kernel",)}
    assert pins(ran("reproduced", lib="1") + ran("pass", lib="2", fields=faked)) is None
    both = along("lib", {"1": "reproduced", "2": "pass"}, fields=faked)
    assert "on a CPU, not a GPU, with a stand-in" in advise(both, LIB, {}).line


def test_a_pass_on_a_cpu_does_not_answer_a_failure_on_a_gpu():
    on_gpu = {"device": "H100"}
    assert pins(ran("reproduced", lib="1", fields=on_gpu) + ran("pass", lib="2")) is None
    cells = along("lib", {"1": "reproduced", "2": "pass", "3": "pass"}) + ran("reproduced", lib="2", fields=on_gpu)
    assert pins(cells, lib="1") == {"lib": "3"}


def test_a_nightly_that_passes_is_not_advised():
    assert pins(along("lib", {"1": "reproduced", "2.dev0": "pass"})) is None


def test_a_neighbour_moves_only_if_the_fix_was_never_seen_to_work_with_it():
    target = case("lib", "other", fixed_in="lib")
    cells = along("lib", {"1": "reproduced", "2": "pass"}, other="5")
    assert pins(cells, target, lib="1", other="4") == {"lib": "2", "other": "5"}
    assert pins(cells, target, lib="1", other="6") == {"lib": "2"}
    assert pins(cells + ran("unimportable", lib="2", other="6"), target, lib="1", other="7") == {
        "lib": "2",
        "other": "5",
    }
    healthy = ran("pass", lib="3", other="3", fields={"target": "health", "kind": Kind.HEALTH})
    assert pins(cells + healthy, target, lib="1", other="4") == {"lib": "2"}


def test_a_fix_that_fails_again_on_a_later_torch_is_not_advised_there():
    cells = along("lib", {"1": "reproduced", "2": "pass"}, torch="2.4.1") + ran("pass", lib="2", torch="2.6.0")
    cells += ran("reproduced", lib="3", torch="2.13.0")
    assert pins(cells, PAIR, lib="1", torch="2.5.1") == {"lib": "2"}
    assert pins(cells, PAIR, lib="1", torch="2.13.0") == {"lib": "2", "torch": "2.6.0"}


def test_a_pair_that_passed_only_when_forced_is_not_advised():
    cells = along("torch", {"2.5.1": "pass", "2.6.0": "reproduced"}, xformers="0.0.27.post2")
    assert pins(cells, case("torch", "xformers", kind=Kind.MISMATCH), torch="2.6.0", xformers="0.0.27.post2") is None


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.dictionaries(
        st.tuples(st.integers(1, 4), st.integers(1, 3)),
        st.sampled_from(["pass pass", "pass reproduced", "reproduced reproduced", "pass failed"]),
    )
)
def test_advice_never_lands_on_a_combination_that_failed(grid):
    grid = {(str(lib), f"2.{torch}.0"): words for (lib, torch), words in grid.items()}
    cells = [one for (lib, torch), words in grid.items() for one in ran(words, lib=lib, torch=torch)]
    for (lib, torch), words in grid.items():
        if "reproduced" in words and (moved := pins(cells, PAIR, lib=lib, torch=torch)):
            assert grid.get((moved.get("lib", lib), moved.get("torch", torch)), "pass pass") == "pass pass"


def test_a_new_torch_brings_its_extensions():
    have = {
        "torch": "2.4.1",
        "xformers": "0.0.28.post1",
        "torchvision": "0.19.1",
        "flash-attn": "2.6.3",
        "python": "3.11",
    }
    first, second = install({"torch": "2.6.0"}, have).command.split(" && ")
    assert first == "pip install torch==2.6.0 xformers==0.0.29.post3 torchvision==0.21.0"
    assert "/v2.7.4.post1/flash_attn-2.7.4.post1%2Bcu12torch2.6cxx11abiFALSE-cp311-cp311-linux_" in second


def test_a_torch_without_a_flash_attn_wheel_or_for_another_cuda_says_so():
    steps = install({"torch": "2.13.0"}, {"torch": "2.8.0", "cuda": "12.8", "flash-attn": "2.8.3"})
    assert steps.command == "pip install torch==2.13.0"
    assert ["CUDA 13.0" in steps.notes[0], "No flash-attn wheel" in steps.notes[1]] == [True, True]


def test_a_command_is_safe_with_the_dependencies_of_today():
    assert install({"torch": "2.2.2"}, {}).command == "pip install torch==2.2.2 'numpy<2'"
    moved = install({"autoawq": "0.2.5"}, {"torch": "2.1.2"})
    assert moved.command == "pip install autoawq==0.2.5 torch==2.1.2 'numpy<2' 'autoawq-kernels<0.0.4'"


def test_an_extension_is_refitted_only_to_a_released_torch():
    assert refit("xformers", {"torch": "2.4.1"}).endswith("xformers==0.0.28.post1")
    assert refit("xformers", {"torch": "2.4.1", "cuda": "11.8"}).endswith("/cu118")
    assert refit("flash-attn", {"torch": "2.5.1", "flash-attn": "2.8.3"}).endswith("flash-attn==2.7.4.post1")
    assert refit("xformers", {"torch": "2.5.0.dev20240814"}) is None
