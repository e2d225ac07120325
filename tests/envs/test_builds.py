"""The CUDA axis: which build a cell gets, from where, and on which device."""

import pytest

from gpumatrix.model.job import Combination, Gpu, Job, Pin
from gpumatrix.model.target import Header, Target
from gpumatrix.plan.builds import Devices, place
from support.nvml import H100, FakeGpus


def placed(torch, architecture, driver, cuda=None, gpu="optional", pins=()):
    target = Target("case", "case.py", "", "", in_corpus=True, is_script=False, header=Header(gpu=gpu))
    job = Job(target, Combination((Pin("torch", torch), *pins), cuda=cuda))
    return place(job, torch, Devices((Gpu("GPU-0", "card", architecture, 0, driver),)))


@pytest.mark.parametrize(
    ("torch", "architecture", "driver", "cuda", "from_pypi"),
    [
        ("2.4.1", 90, "580.1", "12.1", True),
        ("2.4.1", 89, "470.1", "11.8", False),
        ("2.11.0", 90, "570.1", "12.9", False),
        ("2.8.0", 61, "570.1", "12.6", False),
        ("2.7.1", 120, "570.1", "12.8", False),
        ("2.4.1+cu124", 90, "570.1", "12.4", False),
    ],
)
def test_pypis_build_is_taken_if_it_can_run_and_else_the_newest_that_can(torch, architecture, driver, cuda, from_pypi):
    job = placed(torch, architecture, driver)
    assert (job.device, job.build.cuda, job.build.from_pypi) == ("card", cuda, from_pypi)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"torch": "2.4.1", "architecture": 120, "driver": "580.1"}, "no code for card (sm_120)"),
        ({"torch": "2.4.1", "architecture": 90, "driver": "470.1", "cuda": "12.1"}, "needs driver 525"),
        ({"torch": "2.4.1", "architecture": 90, "driver": "580.1", "cuda": "cpu"}, "has no CUDA"),
        ({"torch": "2.4.1", "architecture": 75, "driver": "580.1", "pins": [Pin("flash-attn", "2.7.3")]}, "sm_80"),
    ],
)
def test_what_the_gpu_cannot_run_goes_to_the_cpu_or_is_skipped_with_the_reason(arguments, reason):
    optional, required = placed(**arguments), placed(**arguments, gpu="required")
    assert (optional.device, optional.refusal) == ("cpu", None)
    assert reason in optional.note
    assert required.refusal.verdict == "skipped"
    assert reason in required.refusal.reason


def test_each_build_comes_from_its_own_place_with_the_extensions_built_for_it(user, index, stack):
    stack.torch("2.4.1")
    stack.torch_build("2.4.1", "11.8")
    stack.torch_build("2.4.1", None)
    index.add("torchvision", "0.19.1", requires=["torch==2.4.1"])
    for tag in ("cu118", "cpu"):
        stack.on_torch_index(tag, "torchvision", f"0.19.1+{tag}", requires=[f"torch==2.4.1+{tag}"])
    user.write("show.py", "import torch, torchvision")
    arguments = ["show.py", "--with=torch==2.4.1", "--with=torchvision"]
    ran = user.run(*arguments, "--cuda=cu118", "--cuda=12.1", "--cuda=cpu", "--cuda=13.0")
    assert {
        (one["packages"]["torch"], one["packages"].get("torchvision"), one["cuda"], one["verdict"]) for one in ran.cells
    } == {
        ("2.4.1+cu118", "0.19.1+cu118", "11.8", "pass"),
        ("2.4.1", "0.19.1", "12.1", "pass"),
        ("2.4.1+cpu", "0.19.1+cpu", "cpu", "pass"),
        ("2.4.1", None, "13.0", "uninstallable"),
    }
    assert not any("cu121" in path or "cu130" in path for path in index.requests)

    index.requests.clear()
    assert all(cell["reused"] for cell in user.run(*arguments, "--cuda=11.8", "--cuda=12.1").cells)
    assert index.requests == []


def test_an_old_driver_moves_an_unpinned_torch_to_a_build_that_it_can_run(user, stack, plan):
    stack.torch("2.4.1")
    stack.torch_build("2.4.1", "11.8")
    FakeGpus(user, H100, driver="470.57")
    [row] = plan("--with=torch")
    assert (row["packages"]["torch"], row["device"]) == ("2.4.1+cu118", H100["name"])


def test_a_nightly_is_the_newest_and_brings_its_own_triton(user, stack):
    stack.torch("2.4.1")
    stack.on_torch_index("nightly/cu132", "triton", "3.9.0+git1a2b")
    stack.index.add("setuptools", "70.0")
    for night in ("20270102", "20270103"):
        stack.torch_build(f"2.17.0.dev{night}", "13.2", "nightly/cu132", requires=["triton==3.9.0+git1a2b"])
    user.write("show.py", "import torch, triton")
    [cell] = user.run("show.py", "--with=torch==nightly", "--cuda=13.2").cells
    assert (cell["verdict"], cell["packages"]["torch"]) == ("pass", "2.17.0.dev20270103+cu132")


@pytest.mark.parametrize("fault", ["no page", "other Python", "no file"])
def test_a_build_that_the_mirror_lacks_is_aborted(user, index, stack, fault):
    stack.torch("2.4.1")
    if fault != "no page":
        stack.torch_build("2.4.1", "11.8", tag="cp38-cp38-linux_x86_64" if fault == "other Python" else "py3-none-any")
        index.files = {path: content for path, content in index.files.items() if "+cu118" not in path}
    user.write("show.py", "import torch")
    ran = user.run("show.py", "--with=torch==2.4.1", "--cuda=11.8")
    assert (ran.code, ran.verdicts()) == (3, {"show.py": "aborted"})
