# /// script
# dependencies = ["torch", "transformers>=4.35", "accelerate"]
#
# [tool.gpumatrix]
# report = "https://github.com/huggingface/trl/issues/2175"
# kind = "bug"
# category = "wrong-result"
# signatures = ["accumulated gradients differ from the full batch's"]
# cause = """\
# `Trainer` averages the loss within each small batch and then across them, so tokens of short sequences weigh too \
# much. Some later releases instead scale the loss wrongly by the number of accumulation steps."""
# workaround = "Train without gradient accumulation."
# fixed-in = "transformers"
# ///
"""Gradient accumulation trains another model than one batch of the same sequences does."""

import torch


def test_accumulation_matches_the_full_batch(trainer, tokens):
    ids = tokens(16, batch=2)
    labels = ids.clone()
    labels[0, 4:] = -100  # a short sequence and a long one
    labels[:, 0] = -100  # never predicted, though some releases count it

    def update(**batching):
        run = trainer(ids, labels, max_steps=1, optim="sgd", learning_rate=1.0, max_grad_norm=0.0, **batching)
        before = run.model.lm_head.weight.detach().clone()
        run.train()
        return run.model.lm_head.weight.detach() - before

    full = update(per_device_train_batch_size=2)
    accumulated = update(per_device_train_batch_size=1, gradient_accumulation_steps=2)
    error = torch.dist(accumulated, full) / full.norm()
    assert error < 1e-3, f"accumulated gradients differ from the full batch's by {error:.0%}"
