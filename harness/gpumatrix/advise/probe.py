"""Runs by path inside the environment being checked: standard library only, Python 3.8+.

Appends JSON lines to the file that it is given, since libraries print to stdout: first what is installed, then one
for each thing that loaded or did not. A crash leaves its line out.
"""

from __future__ import annotations

import importlib.metadata
import json
import os
import platform
import re
import sys
import sysconfig
import traceback
from typing import Any

LOADS = {
    "numpy": "import torch; torch.zeros(1).numpy()",
    # Importing xformers only warns.
    "xformers": (
        "import sys, xformers\n"
        "failure = getattr(sys.modules.get('xformers._cpp_lib'), '_cpp_library_load_exception', None)\n"
        "if failure: raise failure"
    ),
    "flash-attn": "import flash_attn",
    "torchvision": "import torch, torchvision; torchvision.ops.nms(torch.ones(1, 4), torch.ones(1), 0.5)",
    "torchaudio": "import torchaudio",
    "torchao": "import torchao",
    "bitsandbytes": "import bitsandbytes",
    "transformers": "from transformers import PreTrainedModel",
    "diffusers": "from diffusers import DiffusionPipeline",
    "peft": "import peft",
}


def say(**fields: object) -> None:
    with open(sys.argv[1], "a", encoding="utf-8") as file:
        file.write(json.dumps(fields) + "\n")


def attempt(package: str, code: str) -> bool:
    try:
        exec(code, {})
    except BaseException:
        say(type="Load", package=package, traceback=traceback.format_exc())
        return False
    say(type="Load", package=package)
    return True


def main() -> None:
    del sys.path[0]  # this folder
    versions: dict[str, str] = {}
    urls: dict[str, str] = {}
    for one in importlib.metadata.distributions():
        metadata: Any = one.metadata or {}
        name = re.sub(r"[-_.]+", "-", metadata.get("Name") or "").lower()
        if name and metadata.get("Version") and name not in versions:  # the first on sys.path is the one imported
            versions[name] = metadata["Version"]
            urls[name] = json.loads(one.read_text("direct_url.json") or "{}").get("url", "")
    tried = [name for name in ("torch", *LOADS) if name in versions and "torch" in versions]
    say(
        type="Inventory",
        python=platform.python_version(),
        folders=[sysconfig.get_path("stdlib"), *(path for path in sys.path if path.endswith("-packages"))],
        versions=versions,
        flash_attn_url=urls.get("flash-attn", ""),
        tried=tried,
    )
    if not tried or not attempt("torch", "import torch"):
        return
    children = []
    for package in tried[1:]:
        if not (child := os.fork()):  # so that one's crash or half-done import does not touch the next
            attempt(package, LOADS[package])
            os._exit(0)
        children.append(child)
    for child in children:
        os.waitpid(child, 0)
    torch = sys.modules["torch"]
    # torch.cuda.get_arch_list() is empty where CUDA does not start.
    flags = torch._C._cuda_getArchFlags() if torch.version.cuda else ""
    cuda = torch.version.cuda or ("rocm" if torch.version.hip else "cpu")
    say(type="TorchBuild", cuda=cuda, flags=(flags or "").split(), starts=torch.cuda.is_available())


if __name__ == "__main__":
    main()
