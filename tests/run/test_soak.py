"""SOAK=full runs it at the size that docs/reliability.md states."""

import os

from support import soak

RELEASES, TESTS, KILLS, LONGEST = (40, 51, 55, 1.8) if os.environ.get("SOAK") == "full" else (6, 12, 6, 1.2)


def test_a_run_killed_again_and_again_ends_with_the_results_of_an_undisturbed_one(user, index, tmp_path):
    arguments = soak.publish(user, index, RELEASES, TESTS)
    landed = soak.disturb(user, (*arguments, "--results", "disturbed"), KILLS, LONGEST, seed=1)
    last = user(*arguments, "--results", "disturbed")
    print(
        f"{landed} kills; the last run reused {sum(cell['reused'] for cell in last.cells)} of {len(last.cells)} cells"
    )
    user.env["GPUMATRIX_CACHE_DIR"] = str(tmp_path / "another cache")
    user(*arguments, "--results", "calm")
    calm = soak.stored(user, "calm")
    assert landed and len(calm) == RELEASES * TESTS
    assert {cell["verdict"] for cell in calm} == {"pass", "reproduced", "failed"}
    assert soak.stored(user, "disturbed") == calm
