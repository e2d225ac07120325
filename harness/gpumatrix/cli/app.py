"""The `gpumatrix` command, and the one place where errors become messages and exit codes."""

import atexit
import gc
import os
import signal
import sys
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from gpumatrix.model.errors import CannotRun, UsageError

# Each is the function of that name in the module of that name.
COMMANDS = (
    *("run", "plan", "cases", "report", "explain", "check", "bisect", "diff", "merge"),
    *("shell", "lock", "new", "bundle", "doctor", "cache", "publish"),
)

app = typer.Typer(
    help="Which combinations of torch, CUDA, flash-attn, xformers, transformers and diffusers fail, and why.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # rich would double the time that --help takes
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for name in COMMANDS:
    app.command(name)(getattr(import_module(f"gpumatrix.cli.{name}"), name))


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    if version:
        from importlib.metadata import version as version_of

        print(f"gpumatrix {version_of('gpumatrix')}")
        raise typer.Exit


def main() -> None:
    if sys.platform == "win32":
        _stop("Windows is not supported; use WSL.", 2)
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is not signal.SIG_IGN:  # as under nohup
            signal.signal(ending, signal.default_int_handler)
    gc.set_threshold(100_000)  # by default, collecting takes a fifth of a short command's time
    atexit.register(gc.freeze)  # and as much again on the way out
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    try:
        _check_utf8([*words, os.getcwd()])
        app(words[:split], prog_name="gpumatrix", obj=tuple(words[split + 1 :]))
    except UsageError as error:
        _stop(str(error), 2)
    except CannotRun as error:
        from gpumatrix.judge.cleaning import without_credentials

        _stop(without_credentials(str(error)), 3)
    except OSError as error:
        _stop(str(error), 3)


def _check_utf8(texts: list[str]) -> None:
    """Keys and records are JSON, which has no room for other bytes."""
    for text in texts:
        if text.encode("utf-8", "replace").decode() != text:
            raise UsageError(f"{text!a} is not UTF-8, as arguments and the working folder's path must be")


def _stop(message: str, code: int) -> NoReturn:
    print(f"gpumatrix: {message}", file=sys.stderr)
    raise SystemExit(code)
