"""What a worker is told, and the environment variables that it gets."""

import os
from pathlib import Path

from msgspec import Struct

from gpumatrix.execute.process import WORKER
from gpumatrix.execute.scratch import Scratch
from gpumatrix.machine import variables
from gpumatrix.machine.paths import CASES, DATA, cache_dir
from gpumatrix.model.job import Gpu, Job
from gpumatrix.model.lock import Environment
from gpumatrix.model.target import Target

DEFAULT_TIMEOUT = 300.0
# No case downloads; transformers 5 would fetch a kernel from the hub where flash-attn is absent.
_CORPUS_VARIABLES = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "HF_HUB_OFFLINE": "1"}
_PYTEST_FILES = ("conftest.py", "pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_SYSTEM = (
    "/proc",
    "/sys",
    "/dev",
    "/etc",
    "/run",
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/share",
    "/usr/local/cuda",
)


class Conditions(Struct, frozen=True):
    """What the user set for every cell of a run."""

    cwd: str
    arguments: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()
    timeout: float | None = None

    def limit(self, target: Target) -> float:
        return self.timeout or (target.header and target.header.timeout) or DEFAULT_TIMEOUT


class Task(Struct, frozen=True):
    job: Job
    environment: Environment
    builder: Environment | None = None
    test: str | None = None  # None: the first that is not `done`
    done: tuple[str, ...] = ()


def surroundings(task: Task, scratch: Scratch, cwd: Path) -> dict[str, object]:
    """The part that a parent is told too."""
    return {
        "is_script": task.job.target.is_script,
        "on_gpu": task.job.gpu is not None,
        "modules": list(task.environment.modules),
        "bytecode": dict(list(task.environment.bytecode.items())[1:] if task.environment.made else ()),  # of packages
        "cwd": str(cwd),
        "scratch": str(scratch.folder),
        "places": [str(cwd), str(scratch.temporary), str(scratch.bytecode), task.environment.folder],
    }


def instructions(task: Task, conditions: Conditions, scratch: Scratch) -> dict[str, object]:
    target = task.job.target
    folder = Path(target.path).parent
    cwd = scratch.mirror if target.in_corpus else scratch.working_copy(Path(conditions.cwd))
    return {
        **surroundings(task, scratch, cwd),
        "path": target.path,
        "run_as": scratch.copy_of(target.path),
        "test": task.test,
        "done": task.done,
        "arguments": [*_pytest_options(target, scratch), *conditions.arguments],
        "restored": [str(scratch.temporary), str(scratch.mirror)],
        "environments": os.path.join(os.path.dirname(task.environment.folder), ""),
        "suspicion": str(scratch.suspicion),
        "spare": str(scratch.folder / "spare"),
        "report": str(scratch.report),
        "mirror": str(scratch.mirror),
        "local": {
            os.path.join(path, ""): is_local for path, is_local in _local_folders(task, conditions, scratch).items()
        },
        "nearby": [os.path.join(path, "") for path in (folder, conditions.cwd)] + _pytest_files(target, conditions),
        "inputs": [target.path, *_pytest_files(target, conditions)],
    }


def environment_variables(
    task: Task, conditions: Conditions, scratch: Scratch, gpus: list[Gpu], threads: int
) -> dict[str, str]:
    inherited = variables.inherited(conditions.pass_env)
    return {
        "OMP_NUM_THREADS": str(threads),
        **inherited,
        "PATH": f"{task.environment.folder}/bin{os.pathsep}{inherited.get('PATH', os.defpath)}",
        "VIRTUAL_ENV": task.environment.folder,
        "TMPDIR": str(scratch.temporary),
        "PYTHONPYCACHEPREFIX": str(scratch.bytecode),
        "PYTHONUNBUFFERED": "1",  # a crash must not take the last words with it
        # torch keys these builds by name, not by its own version.
        "TORCH_EXTENSIONS_DIR": str(scratch.temporary / "torch-extensions"),
        "CUDA_VISIBLE_DEVICES": ",".join(gpu.uuid for gpu in gpus),
        "GPUMATRIX_DEVICE": "cuda" if gpus else "cpu",
        **({"GPUMATRIX_BUILD_PYTHON": task.builder.python} if task.builder else {}),
        **(_CORPUS_VARIABLES if task.job.target.in_corpus else {}),
    }


def _pytest_options(target: Target, scratch: Scratch) -> list[str]:
    if target.is_script:
        return []
    # Not captured: pytest would keep all of a case's output, and lose it in a crash.
    options = ["--capture=no", "--tb=no", "--no-header", "-qq", "-o", f"cache_dir={scratch.folder / 'pytest-cache'}"]
    if target.in_corpus:
        # From above cases/, so that cases/xformers/ is not imported as `xformers`.
        options += ["-c", os.devnull, f"--rootdir={DATA}", f"--confcutdir={CASES}", "--import-mode=importlib"]
    return options


def conftests(target: Target, conditions: Conditions) -> list[str]:
    """Nearest first; they need not exist."""
    return [path for path in _pytest_files(target, conditions) if path.endswith("conftest.py")]


def _pytest_files(target: Target, conditions: Conditions) -> list[str]:
    """Files that pytest would load if they were there."""
    if target.is_script:
        return []
    folders = Path(target.path).parents
    if target.in_corpus:
        return [str(folder / "conftest.py") for folder in folders[:2]]
    near = [folder for folder in folders if folder == folders[0] or folder.is_relative_to(conditions.cwd)]
    return [str(folder / name) for folder in near for name in _PYTEST_FILES]


def _local_folders(task: Task, conditions: Conditions, scratch: Scratch) -> dict[str | Path, bool]:
    if task.job.target.in_corpus:
        return {CASES: True}
    caches = [value for name, value in variables.inherited(()).items() if name.endswith(("_HOME", "_CACHE"))]
    installed: list[str | Path] = [
        *task.environment.bytecode,
        cache_dir(),
        WORKER,
        scratch.folder,
        Path.home() / ".cache",
        *caches,
        *_SYSTEM,
    ]
    return {"/": True, **dict.fromkeys(installed, False), conditions.cwd: True, Path(task.job.target.path).parent: True}
