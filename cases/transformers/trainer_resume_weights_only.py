# /// script
# dependencies = ["torch", "transformers>=4.35", "accelerate"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/transformers/issues/34631"
# kind = "mismatch"
# category = "api"
# signatures = [{ message = "Weights only load failed", frame = "transformers/trainer.py:_load_rng_state" }]
# cause = """\
# `Trainer` saves NumPy's random state in its checkpoints, and `torch.load` refuses NumPy arrays when it loads \
# weights only."""
# workaround = "Delete the `rng_state*.pth` files from the checkpoint; training then resumes with other random numbers."
# fixed-in = "transformers"
# ///
"""`Trainer` cannot resume from its own checkpoint."""

import pytest


@pytest.fixture
def checkpoint(trainer, tokens, tmp_path):
    trainer(tokens(8, batch=4), max_steps=1, save_strategy="steps", save_steps=1).train()
    return tmp_path / "checkpoint-1"


def test_resume(trainer, tokens, checkpoint):
    assert trainer(tokens(8, batch=4), max_steps=2).train(str(checkpoint)).global_step == 2


@pytest.mark.workaround
def test_without_the_random_state(trainer, tokens, checkpoint):
    (checkpoint / "rng_state.pth").unlink()
    assert trainer(tokens(8, batch=4), max_steps=2).train(str(checkpoint)).global_step == 2
