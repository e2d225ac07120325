# /// script
# # Later xformers has no extension, so a pass would say nothing; see xformers_mslk_missing.
# dependencies = ["torch", "xformers>=0.0.22,<0.0.36"]
#
# [tool.gpumatrix]
# report = "https://github.com/facebookresearch/xformers/issues/982"
# kind = "mismatch"
# category = "abi"
# signatures = ["xFormers can't load C++/CUDA extensions"]
# cause = """xformers' compiled extension was built for another release or CUDA build of torch. Importing xformers \
# only warns, and the operators are missing later."""
# workaround = """Install torch and xformers in one command and from the same index. The warning names the torch \
# build that this xformers needs."""
# ///
"""xformers' own loader is asked whether its extension fits this torch."""

import importlib.util
import runpy
from pathlib import Path


def test_loader_accepts_this_torch():
    # The loader runs alone, since the rest of the package may not even import under another torch.
    package = Path(importlib.util.find_spec("xformers").origin).parent
    loader = runpy.run_path(str(package / "_cpp_lib.py"))
    loader["_register_extensions"]()  # raises the error that an import turns into a warning
