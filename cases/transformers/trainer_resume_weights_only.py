# /// script
# dependencies = ["torch", "transformers>=4.35", "accelerate"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/transformers/issues/34631"
# kind = "mismatch"
# category = "api"
# signatures = [
#     { message = "Weights only load failed", frame = "transformers/trainer.py:_load_rng_state" },
#     { message = "Due to a serious vulnerability issue in", frame = "trainer.py:_load_optimizer_and_scheduler" },
# ]
# cause = """\
# `Trainer` saves NumPy's random state in its checkpoints, and `torch.load` refuses NumPy arrays when it loads \
# weights only. Later releases refuse to read the optimizer's state at all on a torch whose `torch.load` is unsafe."""
# workaround = """\
# For `Weights only load failed`, delete the `rng_state*.pth` files from the checkpoint; training then resumes with \
# other random numbers. The refusal needs a newer torch."""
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
