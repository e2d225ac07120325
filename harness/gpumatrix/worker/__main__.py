"""Started by path, with a socket to the harness as its standard input."""

import sys

if __name__ == "__main__":
    del sys.path[0]  # this folder: nothing in it may pass for a user's module

    import importlib
    import os
    import types

    # Under a name of its own, so that the harness's folder stays off sys.path.
    package = types.ModuleType("_gpumatrix_worker")
    package.__path__ = [os.path.dirname(os.path.abspath(__file__))]
    sys.modules[package.__name__] = package
    importlib.import_module("_gpumatrix_worker.dispatch").main()
