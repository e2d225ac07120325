import os
import shlex
import signal
import subprocess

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


def _status_of(command: tuple[str, ...], variables: dict[str, str]) -> int:
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the program in the foreground
    try:
        code = subprocess.call(command, env=variables)
    except FileNotFoundError:
        raise UsageError(f"there is no command {command[0]!r}; for `shell`, the words after -- are one") from None
    return code if code >= 0 else 128 - code
