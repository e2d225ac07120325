"""GPUs, as NVML shows them."""

import os
import queue
import threading
from contextlib import suppress
from typing import Any

import pynvml

from gpumatrix.model.job import Gpu

PATIENCE_SECONDS = 20


def find_gpus() -> list[Gpu]:
    """The GPUs that CUDA_VISIBLE_DEVICES leaves to this process."""
    try:
        pynvml.nvmlInit()
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError:
        return []
    present: dict[int, Gpu] = {}
    for index in range(count):
        with suppress(pynvml.NVMLError):  # one that has fallen off the bus does not hide the others
            handle = pynvml.nvmlDeviceGetHandleByIndex(index)
            present[index] = _describe(handle, handle)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return list(present.values())
    chosen: list[Gpu] = []
    for entry in visible.split(","):
        gpu = _named(entry.strip(), present)
        if gpu is None or gpu in chosen:
            break  # as CUDA does, at the first entry that it cannot use
        chosen.append(gpu)
    return chosen


def why_no_gpu() -> str:
    try:
        pynvml.nvmlInit()
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError as error:
        return f'NVML says "{error}"'
    if count and (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return f"CUDA_VISIBLE_DEVICES={visible} hides the {count} that NVML shows"
    return "no GPU answers NVML"


def free_memory(gpu: Gpu) -> int | None:
    """None if the GPU does not answer. A wedged driver blocks for good, hence the thread."""
    answer: queue.SimpleQueue[int | None] = queue.SimpleQueue()

    def ask() -> None:
        try:
            answer.put(_memory(pynvml.nvmlDeviceGetHandleByUUID(gpu.uuid))[1])
        except pynvml.NVMLError:
            answer.put(None)

    threading.Thread(target=ask, daemon=True).start()
    try:
        return answer.get(timeout=PATIENCE_SECONDS)
    except queue.Empty:
        return None


def _named(entry: str, present: dict[int, Gpu]) -> Gpu | None:
    if entry.isdigit():
        return present.get(int(entry))
    if entry.startswith("MIG-"):
        with suppress(pynvml.NVMLError):
            handle = pynvml.nvmlDeviceGetHandleByUUID(entry)
            return _describe(handle, pynvml.nvmlDeviceGetDeviceHandleFromMigDeviceHandle(handle))
    matches = [gpu for gpu in present.values() if entry.startswith("GPU-") and gpu.uuid.startswith(entry)]
    return matches[0] if len(matches) == 1 else None


def _describe(handle: Any, card: Any) -> Gpu:
    major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(card)
    return Gpu(
        uuid=pynvml.nvmlDeviceGetUUID(handle),
        name=pynvml.nvmlDeviceGetName(handle),
        architecture=major * 10 + minor,
        memory=_memory(handle)[0],
        driver=pynvml.nvmlSystemGetDriverVersion(),
    )


def _memory(handle: Any) -> tuple[int, int]:
    """Total and free bytes."""
    try:
        memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
    except pynvml.NVMLError as error:
        if getattr(error, "value", None) != pynvml.NVML_ERROR_NOT_SUPPORTED:
            raise
        import psutil  # a GPU with unified memory has the host's

        return psutil.virtual_memory().total, psutil.virtual_memory().available
    return memory.total, memory.free
