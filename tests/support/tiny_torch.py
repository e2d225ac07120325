"""A torch that is nothing but its answer to "did this cell use the GPU?"."""

CODE = """
import os, types

cuda = types.SimpleNamespace(
    is_initialized=lambda: os.environ["GPUMATRIX_DEVICE"] == "cuda",
    device_count=lambda: 1,
    memory_stats=lambda index: {"allocation.all.allocated": 1},
    synchronize=lambda *device: None,
)
"""


def add_torch(index, *versions):
    for version in versions:
        index.add("torch", version, CODE)
