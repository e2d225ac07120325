"""A founding case on a real torch, which is a download of 2.5 GB."""

import pytest

pytestmark = pytest.mark.real
STACK = ("fa2_kv_cache_dtype", "--with", "torch==2.1.2", "--with", "transformers==4.41.2")


def test_a_founding_case_fails_before_its_fix_and_passes_after(online_user):
    ran = online_user.run(*STACK, "--with", "transformers==4.42.0")
    assert ran.code == 0
    assert {(cell["test"], cell["packages"]["transformers"]): cell["verdict"] for cell in ran.cells} == {
        ("test_sdpa_generate", "4.41.2"): "reproduced",
        ("test_sdpa_generate", "4.42.0"): "pass",
        ("test_fa2_generate", "4.41.2"): "reproduced",
        ("test_fa2_generate", "4.42.0"): "pass",
        ("test_fa2_decode_loop", "4.41.2"): "reproduced",
        ("test_fa2_decode_loop", "4.42.0"): "reproduced",
    }
    assert all(bool(cell["stand_ins"]) == ("fa2" in cell["test"]) for cell in ran.cells)
