"""Runs a script as `python script.py` would."""

from __future__ import annotations

import atexit
import builtins
import faulthandler
import os
import sys
import types
from importlib.machinery import SourceFileLoader
from typing import Any

from .parent import Inherited
from .record import Record


def run_script(task: dict[str, Any], record: Record) -> None:
    path = task["run_as"]
    faulthandler.enable()
    atexit.register(record.finish)  # registered first, so it runs after the script's threads and exit handlers
    sys.argv = [path, *task["arguments"]]
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    main = types.ModuleType("__main__")
    vars(main).update(
        __file__=path, __cached__=None, __builtins__=builtins, __loader__=SourceFileLoader("__main__", path)
    )
    sys.modules.update(dict.fromkeys({"__main__", "__mp_main__"} & sys.modules.keys(), main))  # multiprocessing's alias
    try:
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec", dont_inherit=True)
        exec(code, vars(main))
    except BaseException as error:
        if not (isinstance(error, SystemExit) and error.code in (None, 0)):
            record.fail(error)
            raise
    if Inherited.current:
        Inherited.current.hidden.check_all_needed()
    record.update(phases={"call": "passed"})
