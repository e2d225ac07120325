import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

from typer import Exit

from gpumatrix.cli.options import RunOptions, with_run_options
from gpumatrix.model.errors import UsageError


@with_run_options
def shell(options: RunOptions) -> None:
    """Open your shell in one cell's environment. Words after -- are a command to run there instead.

    The environment is a copy, so edit and install what you like; it is removed when you leave.
    """
    from gpumatrix.cli.one_lock import one_lock
    from gpumatrix.cli.probe_progress import tell
    from gpumatrix.cli.setup import setup_of
    from gpumatrix.envs.private import private_copy

    setup = setup_of(options)
    work = one_lock(options, setup)
    target = work.job.target
    with private_copy(work.lock) as folder:
        if not target.is_script:
            _add_plugin(folder / f"lib/python{work.lock.interpreter.minor}/site-packages")
        variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONHOME")}
        variables |= {
            "VIRTUAL_ENV": str(folder),
            "PATH": f"{folder}/bin{os.pathsep}{variables.get('PATH', os.defpath)}",
            "CUDA_VISIBLE_DEVICES": work.job.gpu.uuid if work.job.gpu else "",
            "GPUMATRIX_DEVICE": "cuda" if work.job.gpu else "cpu",
        }
        if not (command := setup.conditions.arguments):
            command = (os.environ.get("SHELL") or "sh",)
            runner = "python" if target.is_script else "pytest"
            tell(f"This shell has a copy of the environment, {folder}; `exit` leaves and removes it.")
            tell(f"Run the target with: {runner} {shlex.quote(os.path.relpath(target.path))}")
        raise Exit(_status_of(command, variables))


def _add_plugin(site: Path) -> None:
    """So that plain `pytest` finds `device` and the other fixtures, as the cell did."""
    from gpumatrix.execute.process import WORKER

    shutil.copy(WORKER / "plugin.py", site / "_gpumatrix_plugin.py")
    (about := site / "gpumatrix_plugin-0.dist-info").mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: gpumatrix-plugin\nVersion: 0\n")
    (about / "entry_points.txt").write_text("[pytest11]\ngpumatrix = _gpumatrix_plugin\n")


def _status_of(command: tuple[str, ...], variables: dict[str, str]) -> int:
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the program in the foreground
    try:
        code = subprocess.call(command, env=variables)
    except FileNotFoundError:
        raise UsageError(f"there is no command {command[0]!r}; for `shell`, the words after -- are one") from None
    except OSError as error:
        raise UsageError(f"cannot start {command[0]!r}: {error.strerror}; for a script, write -- python FILE") from None
    return code if code >= 0 else 128 - code
