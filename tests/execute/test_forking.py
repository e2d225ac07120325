"""Forking must never change a verdict. Tiny packages named torch and transformers import as the real ones do."""

import os
from collections import Counter

import pytest

TORCH = """
import multiprocessing, os, random, sys, tempfile
import helper, torch._C, torch.config
try:
    import optional
except ImportError:
    optional = None
MODE = os.environ.get("MODE")
EARLY_CAME_FIRST = "early" in sys.modules
IMPORTED_IN = os.getpid()
tempfile.gettempdir()
state = []

class Generator:
    def seed(self): self.value = random.SystemRandom().random()
    def initial_seed(self): return self.value
default_generator = Generator()
default_generator.seed()

def manual_seed(value): default_generator.value = value
def load(): return "nested" in state
def add(a, b): return a + b
"""
TRANSFORMERS = """
import importlib
FAST = _available = False
def __getattr__(name):
    if name != "Model":
        raise AttributeError(name)
    return importlib.import_module("transformers.modeling").Model
"""
MODELING = """
import importlib.util, logging.config, os, warnings, common, torch.checkpoint, transformers
warnings.warn("deprecated")
torch.registered = True
class Model:
    accelerated = importlib.util.find_spec("accelerator") is not None
    available, dtype = transformers._available, torch._C.get_default_dtype()
    fast, mode, imported_in = transformers.FAST, os.environ.get("MODE"), os.getpid()
"""
# As the real one does, it loads a package that others need too, extends sys.path, and wraps a function of torch.
DYNAMO = """
import os, sys, common, torch, torch.shapes
sys.path.append(os.path.join(os.path.dirname(__file__), "_vendor"))
import vendored
torch.state.append("nested")
IMPORTED_IN = os.getpid()
def manual_seed(value, real=torch.manual_seed):
    import torch._dynamo
    real(value)
torch.manual_seed = manual_seed
"""
STACK = ("--with", "torch==2.4.1", "--with", "transformers==1.0")

# Each passes or fails as its name says in a fresh interpreter, and would do the opposite in a careless fork.
AWKWARD = {
    "pass_variable_first.py": "import os; os.environ['MODE'] = 'x'\nimport torch; assert torch.MODE == 'x'",
    "fail_variable_first.py": "import os; os.environ['MODE'] = 'x'\nimport torch; assert torch.MODE is None",
    "pass_other_import_first.py": "import early, torch; assert torch.EARLY_CAME_FIRST",
    "fail_other_import_first.py": "import early, torch; assert not torch.EARLY_CAME_FIRST",
    "pass_library_sets_variable.py": "import setter, torch; assert torch.MODE == 'set'",
    "fail_is_imported.py": "import sys; assert 'torch' in sys.modules\nimport torch",
    "pass_subprocess.py": """
        import subprocess, sys
        import torch, transformers
        said = subprocess.check_output([sys.executable, "-c", "import transformers as t; print(t.__version__)"])
        assert said.decode().strip() == transformers.__version__
        """,
    "pass_spawn.py": """
        import multiprocessing, torch, transformers
        class Answer:
            def __init__(self): self.version = transformers.__version__
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.apply(Answer).version == transformers.__version__
        """,
    "shadow/torch.py": "LOCAL = True",
    "shadow/fail_own_torch.py": "import torch; torch.add(1, 2)",
    "test_lazy.py": """
        import os, sys, threading, random, pytest
        import torch, transformers
        random.seed(7)
        torch.manual_seed(7)

        @pytest.mark.parametrize("number", range(3))
        def test_pass_plain(number):
            assert transformers.Model.fast is False and torch.state == []
            assert torch.default_generator.value == 7 and random.random() == random.Random(7).random()
            torch.state.append(number)

        def test_fail_submodule_that_nobody_imported(): torch.checkpoint
        def test_fail_side_effect_of_an_import_that_never_happened(): assert torch.registered
        def test_fail_already_imported(): assert "transformers.modeling" in sys.modules

        def test_fail_variable_before_lazy_import():
            os.environ["MODE"] = "x"
            assert transformers.Model.mode is None

        def test_fail_patch_before_lazy_import():
            transformers.FAST = True
            assert transformers.Model.fast is False

        def test_pass_patch_before_lazy_import():
            transformers.FAST = True
            assert transformers.Model.fast is True
        """,
    **{
        f"undone/test_{name}.py": f"""
            import logging, os, warnings, pytest, torch, transformers

            @pytest.mark.parametrize("number", range(2))
            def test_pass_plain(number): transformers.Model

            def test_fail_it(request):
                {code}
            """
        for name, code in {
            "warning": "with warnings.catch_warnings(): warnings.simplefilter('error'); import_model()",
            "flag": "transformers.FAST = 1; was = transformers.Model.fast; transformers.FAST = False; assert not was",
            "stub": "request.getfixturevalue('no_common'); import_model()",
            "teardown": "os.environ['MODE'] = 'x'; request.getfixturevalue('checks_last')",
            "private": "transformers._available = True; assert not transformers.Model.available",
            "dtype": "torch._C.dtype = 16; assert transformers.Model.dtype == 32",
            "standard": "logging.config; transformers.Model",
        }.items()
    },
    "undone/conftest.py": """
        import builtins, sys, pytest, torch, transformers

        def import_model():
            try: transformers.Model
            except (ImportError, Warning): pass
            assert "transformers.modeling" in sys.modules

        def pytest_configure(): builtins.import_model = import_model

        @pytest.fixture
        def no_common(monkeypatch): monkeypatch.setitem(sys.modules, "common", None)

        @pytest.fixture
        def checks_last():
            yield
            assert transformers.Model.mode is None
        """,
    "test_circle.py": """
        import pytest, torch, transformers

        @pytest.mark.parametrize("number", range(2))
        def test_pass_from_one_end(number): import transformers.one, transformers.other

        def test_fail_from_the_other():
            try: import transformers.other
            except ImportError: pytest.fail("circular", pytrace=False)
        """,
    "test_late.py": """
        import os, pytest, torch, transformers

        def compiled():
            import torch._dynamo

        def test_pass_first(): compiled()
        def test_pass_second(): compiled(); assert torch.load() and torch.manual_seed.__module__ == "torch._dynamo"
        def test_pass_vendored_once_imported(): compiled(); import vendored
        def test_fail_vendored_too_early():
            try: import common, vendored
            except ImportError: vendored = None
            compiled()
            assert vendored

        def test_fail_submodule_too_early(): import common; torch.shapes; compiled()
        """,
    **{
        f"test_late_{name}.py": f"""
            import pytest, torch, transformers

            @pytest.mark.parametrize("number", range(2))
            def test_pass_imports_it(number): import torch._dynamo

            def test_fail_never_imports_it(): {statement}; assert torch.load()
            """
        for name, statement in {"common": "import common", "seed": "torch.manual_seed(0)"}.items()
    },
    "extra/accelerator.py": "",
    "test_longer_path.py": """
        import os, sys, pytest, torch, transformers

        @pytest.mark.parametrize("number", range(2))
        def test_pass_plain(number): assert not transformers.Model.accelerated

        def test_fail_optional_import_from_the_end_of_the_path():
            sys.path.append(os.path.join(os.path.dirname(__file__), "extra"))
            assert not transformers.Model.accelerated
        """,
    "test_brief_patch.py": """
        from unittest import mock
        import pytest, torch, transformers

        @pytest.mark.parametrize("number", range(2))
        def test_pass_plain(number): transformers.Model

        def test_fail_patched_briefly():
            with mock.patch("transformers.FAST", True):
                assert transformers.Model.fast is False
        """,
    "test_thread.py": """
        import threading, time, pytest, torch
        thread = threading.Thread(target=time.sleep, args=(600,), daemon=True)
        thread.start()

        @pytest.mark.parametrize("number", range(2))
        def test_fail_no_thread(number): assert not thread.is_alive()
        """,
    "test_open_file.py": """
        import pytest, torch
        file = open(__file__, "rb", buffering=0)

        @pytest.mark.parametrize("number", range(2))
        def test_fail_offset_moved(number):
            before = file.tell()
            file.read(1)
            assert before > 0
        """,
    "test_files.py": """
        import os, pathlib, tempfile, pytest, torch
        folder = pathlib.Path(tempfile.mkdtemp())

        @pytest.mark.parametrize("number", range(3))
        def test_pass_own_files(number):
            (folder / "made").mkdir()
            os.mkdir("made")
        """,
    "configured/conftest.py": "import os\ndef pytest_configure(): os.environ['MODE'] = 'x'",
    "configured/test_hook.py": "import torch\ndef test_fail_hook_first(): assert torch.MODE is None",
}


@pytest.fixture
def stack(index):
    index.add("helper", "1.0")
    index.add("common", "1.0")
    parts = {
        "checkpoint.py": "",
        "shapes.py": "",
        "_C.py": "dtype = 32\ndef get_default_dtype(): return dtype",
        "_dynamo.py": DYNAMO,
        "_vendor/vendored.py": "",
    }
    # In a circle, and replaced in sys.modules while it is being imported, as torch's config modules are.
    parts["config.py"] = "import sys; sys.modules[__name__] = type(sys)(__name__); import torch.settings"
    parts["settings.py"] = "import torch.config"
    files = {f"torch/{name}": code for name, code in parts.items()}
    index.add("torch", "2.4.1", TORCH, files=files, requires=["helper", "common"])
    for version in ("1.0", "2.0"):
        parts = {"modeling": MODELING, "one": "X = 1; from .other import Y", "other": "from .one import X; Y = 1"}
        files = {f"transformers/{name}.py": code for name, code in parts.items()}
        index.add("transformers", version, TRANSFORMERS, files=files)
    return index


@pytest.mark.parametrize("python", ["own", "older"])
def test_awkward_code_gets_the_verdicts_of_a_fresh_interpreter(user, stack, python, request):
    if python == "older":
        request.getfixturevalue("older_python")
    stack.add("early", "1.0")
    stack.add("setter", "1.0", "import os; os.environ['MODE'] = 'set'")
    for name, code in AWKWARD.items():
        user.write(name, code)
    targets = [name for name in AWKWARD if os.path.basename(name).startswith(("test_", "pass_", "fail_"))]
    ran = user.run(*targets, *STACK, "--with", "early", "--with", "setter", "--jobs", 1)
    assert len(ran.cells) == 67
    assert ran.verdicts() == {case: "failed" if "fail_" in case else "pass" for case in ran.verdicts()}
    assert {cell["isolation"] for cell in ran.cells if cell["verdict"] == "failed"} == {"fresh"}


def test_cells_share_their_imports_and_nothing_else(user, stack, tmp_path):
    user.write(
        "test_shared.py",
        f"""
        import os, random, sys, tempfile, pytest
        import torch, transformers

        @pytest.mark.parametrize("number", range(3))
        def test_it(number):
            seen = torch.IMPORTED_IN, transformers.Model.imported_in, os.getpid(), tempfile.gettempdir()
            with open({str(tmp_path / "seen")!r}, "a") as file:
                print(*seen, random.random(), torch.default_generator.value, sys.prefix, file=file)
        """,
    )
    ran = user.run("test_shared.py", *STACK, "--with", "transformers==2.0", "--jobs", 1)
    assert [(cell["verdict"], cell["isolation"]) for cell in ran.cells] == [("pass", "fork")] * 6
    columns = zip(*map(str.split, (tmp_path / "seen").read_text().splitlines()), strict=True)
    # torch once; the model in the first cell, which teaches us of it, and then once in each environment
    assert [len(set(column)) for column in columns] == [1, 3, 6, 2, 6, 6, 2]

    fresh = user.run("test_shared.py", *STACK, "--isolation", "fresh")
    assert [(cell["isolation"], cell["reused"]) for cell in fresh.cells] == [("fresh", False)] * 3


def test_no_environment_sees_another(user, stack):
    stack.add("helper", "2.0")
    stack.add("optional", "1.0")
    user.write(
        "versions.py",
        """
        import torch, transformers
        from importlib.metadata import distributions
        seen = torch.helper.__version__, transformers.__version__, getattr(torch.optional, "__version__", None)
        installed = {one.metadata["Name"]: one.version for one in distributions()}
        assert seen == (installed["helper"], installed["transformers"], installed.get("optional"))
        assert len(installed) == len(list(distributions()))
        """,
    )
    axes = ("transformers==2.0", "helper==1.0", "helper==2.0", "optional==1.0", "optional==absent")
    ran = user.run("versions.py", *STACK, *(word for axis in axes for word in ("--with", axis)))
    assert [(cell["verdict"], cell["isolation"]) for cell in ran.cells] == [("pass", "fork")] * 8


def test_a_forked_crash_or_hang_harms_no_other_cell(user, stack):
    user.write(
        "test_rough.py",
        """
        import os, time, torch
        def test_first(): pass
        def test_aborts(): os.abort()
        def test_kills_its_parent(): os.kill(os.getppid(), 9); time.sleep(60)
        def test_hangs(): time.sleep(600)
        def test_last(): pass
        """,
    )
    ran = user.run("test_rough.py", *STACK, "--timeout", 5)
    assert {cell["test"]: cell["verdict"] for cell in ran.cells} == {
        "test_first": "pass",
        "test_aborts": "crashed",
        "test_kills_its_parent": "crashed",
        "test_hangs": "timed-out",
        "test_last": "pass",
    }


def test_a_long_test_does_not_keep_the_rest_of_its_file_from_a_free_slot(user, stack, tmp_path):
    user.write(
        "test_waits.py",
        f"""
        import os, time, torch
        def test_first(): pass
        def test_quick(): pass
        def test_waits():
            while not os.access({str(tmp_path / "done")!r}, os.F_OK):
                time.sleep(0.05)
        def test_last(): os.mkdir({str(tmp_path / "done")!r})
        """,
    )
    ran = user.run("test_waits.py", *STACK, "--jobs", 2, "--timeout", 60)
    assert [cell["verdict"] for cell in ran.cells] == ["pass"] * 4


def test_tests_that_import_more_of_torch_share_that_among_themselves(user, stack, tmp_path):
    user.write(
        "test_some.py",
        f"""
        import pytest, torch, transformers

        @pytest.mark.parametrize("number", range(6))
        def test_it(number):
            if number % 2:
                from torch import _dynamo
                with open({str(tmp_path / "seen")!r}, "a") as file:
                    print(_dynamo.IMPORTED_IN, file=file)
            assert torch.load() == bool(number % 2)
        """,
    )
    for _ in range(2):  # the first run learns which they are
        (tmp_path / "seen").write_text("")
        ran = user.run("test_some.py", *STACK, "--jobs", 1, "--force")
        assert [(cell["verdict"], cell["isolation"]) for cell in ran.cells] == [("pass", "fork")] * 6
    assert list(Counter((tmp_path / "seen").read_text().split()).values()) == [3]


def test_a_plugin_that_loads_one_of_torchs_dependencies_does_not_bring_torch(user, stack):
    stack.add("plugin", "1.0", "import os, helper\nos.environ['MODE'] = 'x'")
    user.write("pytest.ini", "[pytest]\naddopts = -p plugin")
    user.write("test_mode.py", "import torch\ndef test_it(): assert torch.MODE is None")
    assert user.run("test_mode.py", *STACK, "--with", "plugin").cells[0]["verdict"] == "failed"
