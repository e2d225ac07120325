"""Helpers that the transformers cases share."""

import pytest


@pytest.fixture
def trainer(tiny_lm, device, tmp_path):
    """Builds a quiet `Trainer` for a new tiny Llama, writing to `tmp_path`; keywords are its training arguments."""
    from transformers import Trainer, TrainingArguments

    def build(ids, labels=None, **arguments):
        labels = ids if labels is None else labels
        rows = [{"input_ids": row, "labels": target} for row, target in zip(ids.cpu(), labels.cpu())]
        quiet = {"report_to": "none", "save_strategy": "no", "disable_tqdm": True}
        settings = TrainingArguments(str(tmp_path), use_cpu=device == "cpu", **{**quiet, **arguments})
        settings._n_gpu = min(settings.n_gpu, 1)  # several GPUs would multiply the batch size
        return Trainer(model=tiny_lm(), args=settings, train_dataset=rows)

    return build
