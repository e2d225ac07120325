"""GPUs and `doctor`, with NVML faked."""

import pytest

from support.nvml import GTX_1080, H100, T4, FakeGpus


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        (None, [0, 1]),
        ("1, 0", [1, 0]),
        ("GPU-1111", [1]),
        ("0,-1,1", [0]),
        ("MIG-slice", [3]),
    ],
)
def test_cuda_visible_devices_is_read_as_cuda_reads_it(user, visible, expected):
    slice_ = {**H100, "uuid": "MIG-slice", "card": "GPU-00000000-fake"}
    gpus = FakeGpus(user, H100, {**T4, "memory": None}, {**H100, "lost": True}, slice_)
    user.env |= {"CUDA_VISIBLE_DEVICES": visible} if visible else {}
    found = user("doctor", "--offline", "--json").json["gpus"]
    assert [gpu["uuid"] for gpu in found] == [gpus.uuids[number] for number in expected]


def test_doctor_says_what_an_old_gpu_and_a_company_mirror_allow(user, index):
    FakeGpus(user, GTX_1080, driver="535.1")
    index.add("torch", "2.4.1")
    index.password, index.upload_times = "s3cret", False
    user.env["UV_DEFAULT_INDEX"] = index.url.replace("://", "://me:s3cret@")
    ran = user("doctor")
    said = " ".join(ran.out.split())
    assert ran.code == 0
    assert "12.1, torch 2.1 to 2.5: usable" in said
    assert "CUDA 13.0 needs driver 580 or newer" in said
    assert "gives no upload times" in said
    assert "needs 1 GPU of sm_80 or newer" in said
    assert "s3cret" not in said


def test_doctor_exits_3_if_the_index_does_not_answer(user, index):
    index.status = 503
    ran = user("doctor")
    assert ran.code == 3
    assert "does not answer (it answered 503" in " ".join(ran.out.split())


def test_without_a_gpu_nothing_is_installed_for_what_needs_one(user, index):
    index.add("torch", "2.4.1")
    [cell] = user.run("gpu_int4", "--with=torch==2.4.1").cells
    assert (cell["verdict"], cell["error"]) == ("skipped", "needs a GPU, and this machine has none")
    assert user("run", "--require-gpu").code == 3
    assert index.requests == ["simple/torch/"]
