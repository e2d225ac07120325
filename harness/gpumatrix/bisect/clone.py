"""Reading a user's clone. Nothing here changes it: uv builds each commit from a checkout of its own."""

import datetime
import re
import subprocess
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gpumatrix.model.errors import UsageError
from gpumatrix.model.job import Pin, Source
from gpumatrix.model.names import version

_FORMAT = "--format=%H%x00%P%x00%cs%x00%s"


class Commit(Struct, frozen=True):
    id: str
    parents: tuple[str, ...]
    date: datetime.date
    subject: str


class Clone:
    def __init__(self, path: Path) -> None:
        self.path = path
        top = self._git("rev-parse", "--show-toplevel") if path.is_dir() else None
        if not top or not (head := self._log("-1", "HEAD")):
            raise UsageError(f"--repo {path}: this is not a git clone with commits")
        if self._git("rev-parse", "--is-shallow-repository") == "true":
            raise UsageError(f"--repo {path}: this clone is shallow; run `git fetch --unshallow --tags` in it")
        self.head = head[0]
        self._address = f"git+{Path(top).as_uri()}"
        inside = (self._git("rev-parse", "--show-prefix") or "").rstrip("/")
        self._fragment = f"#subdirectory={inside}" if inside else ""

    @property
    def has_edits(self) -> bool:
        return bool(self._git("--no-optional-locks", "status", "--porcelain", "--untracked-files=no"))

    def tagged(self, release: Pin) -> Commit | None:
        """By 1.2.0, v1.2.0, or a word and then the version, such as release/1.2 or lib-v1.2.0."""
        words = {"", "release", "releases", "rel", "version", release.name}
        for tag in sorted((self._git("tag", "--list") or "").splitlines(), key=len):
            spelt = re.fullmatch(r"(|.*?[-_/@])v?(\d+(?:\.\w+)+)", tag.lower())
            word = spelt[1][:-1].replace("_", "-") if spelt else None
            if spelt and word in words and version(spelt[2]) == version(release.value):
                return next(iter(self._log("-1", f"refs/tags/{tag}")), None)
        return None

    def holds(self, descendant: Commit, ancestor: Commit) -> bool:
        return self._git("merge-base", "--is-ancestor", ancestor.id, descendant.id) is not None

    def line(self, start: Commit, end: str) -> list[Commit]:
        """From `start` to `end` by first parents. A tag on a release branch is followed by the commit it grew from."""
        added = self._log("--first-parent", "--reverse", end, f"^{start.id}")
        base = added[0].parents[:1] if added else (end,)
        return [start, *(self._log("-1", *base) if base and base != (start.id,) else []), *added]

    def pin(self, commit: Commit, like: Pin) -> Pin:
        return replace(like, value=f"{self._address}@{commit.id}{self._fragment}", source=Source.URL, released=None)

    def _log(self, *revisions: str) -> list[Commit]:
        said = self._git("log", "--no-show-signature", _FORMAT, *revisions, "--")
        rows = (line.split("\0") for line in said.split("\n")) if said else ()
        return [
            Commit(id, tuple(parents.split()), datetime.date.fromisoformat(day), text)
            for id, parents, day, text in rows
        ]

    def _git(self, *arguments: str) -> str | None:
        done = subprocess.run(
            ["git", "-C", self.path, *arguments], capture_output=True, encoding="utf-8", errors="replace"
        )
        return None if done.returncode else done.stdout.rstrip("\n")
