"""GPUs faked at the NVML seam: a `pynvml` module that shadows the real one and answers from a JSON file."""

import json
import os
from pathlib import Path

H100 = {"name": "NVIDIA H100 80GB HBM3", "capability": [9, 0], "memory": 80 << 30}
T4 = {"name": "Tesla T4", "capability": [7, 5], "memory": 15 << 30}
GTX_1080 = {"name": "NVIDIA GeForce GTX 1080", "capability": [6, 1], "memory": 8 << 30}
RTX_5090 = {"name": "NVIDIA GeForce RTX 5090", "capability": [12, 0], "memory": 32 << 30}

_MODULE = """
import json, pathlib, types

NVML_ERROR_NOT_SUPPORTED, NVML_ERROR_NOT_FOUND, NVML_ERROR_GPU_IS_LOST = 3, 6, 15

class NVMLError(Exception):
    def __init__(self, value):
        self.value = value

def _state(): return json.loads(pathlib.Path(__file__).with_name("gpus.json").read_text())

def _gpu(uuid):
    gpu = next((gpu for gpu in _state()["gpus"] if gpu["uuid"] == uuid), None)
    if gpu is None or gpu.get("lost"):
        raise NVMLError(NVML_ERROR_GPU_IS_LOST if gpu else NVML_ERROR_NOT_FOUND)
    return gpu

def _cards(): return [gpu for gpu in _state()["gpus"] if "card" not in gpu]
def nvmlInit(): pass
def nvmlSystemGetDriverVersion(): return _state()["driver"]
def nvmlDeviceGetCount(): return len(_cards())
def nvmlDeviceGetHandleByIndex(index): return _gpu(_cards()[index]["uuid"])["uuid"]
def nvmlDeviceGetHandleByUUID(uuid): return _gpu(uuid)["uuid"]
def nvmlDeviceGetDeviceHandleFromMigDeviceHandle(handle): return _gpu(handle)["card"]
def nvmlDeviceGetUUID(handle): return handle
def nvmlDeviceGetName(handle): return _gpu(handle)["name"]
def nvmlDeviceGetCudaComputeCapability(handle): return tuple(_gpu(handle)["capability"])

def nvmlDeviceGetMemoryInfo(handle):
    gpu = _gpu(handle)
    if gpu["memory"] is None:
        raise NVMLError(NVML_ERROR_NOT_SUPPORTED)
    return types.SimpleNamespace(total=gpu["memory"], free=gpu.get("free", gpu["memory"]))
"""


class FakeGpus:
    """Gives `user` these GPUs. Each may also have `free` bytes, be `lost`, or be a MIG slice of a `card`.

    `state` is read at every call, so `change`, or a case that rewrites it, takes effect during a run.
    """

    def __init__(self, user, *gpus, driver="580.65.06"):
        folder = Path(user.env["GPUMATRIX_CACHE_DIR"]).with_name("nvml")
        folder.mkdir(exist_ok=True)
        (folder / "pynvml.py").write_text(_MODULE)
        self.state = folder / "gpus.json"
        self._driver = driver
        self._gpus = [{"uuid": f"GPU-{str(index) * 8}-fake", **gpu} for index, gpu in enumerate(gpus)]
        self.uuids = [gpu["uuid"] for gpu in self._gpus]
        self._write()
        user.env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(folder), user.env.get("PYTHONPATH")]))
        user.env.pop("CUDA_VISIBLE_DEVICES", None)

    def change(self, index, **fields):
        self._gpus[index] |= fields
        self._write()

    def _write(self):
        partial = self.state.with_suffix(".new")
        partial.write_text(json.dumps({"driver": self._driver, "gpus": self._gpus}))
        partial.replace(self.state)
