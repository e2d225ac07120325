"""Someone in an empty folder who has gpumatrix installed."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def cells(self):
        return self.json["cells"]

    def verdicts(self, by="case"):
        """By case, or by the version of the package named."""
        return {cell["case"] if by == "case" else cell["packages"].get(by): cell["verdict"] for cell in self.cells}


class Started(subprocess.Popen):
    def __exit__(self, failure, *rest):
        if failure:
            self.kill()  # or a failing test would wait for it
        super().__exit__(failure, *rest)


@dataclass
class User:
    folder: Path
    env: dict

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"), "utf-8")
        return path

    def start(self, *arguments, **options):
        command = [sys.executable, "-P", "-m", "gpumatrix", *map(str, arguments)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return Started(command, **{"cwd": self.folder, "env": self.env, "encoding": "utf-8", **pipes, **options})

    def __call__(self, *arguments, stdin="", **options):
        with self.start(*arguments, **options) as process:
            out, err = process.communicate(stdin, timeout=900)
        assert "Traceback (most recent call last)" not in err, err
        return Ran(process.returncode, out, err)

    def run(self, *arguments, **options):
        return self("run", "--json", *arguments, **options)
