"""Several results folders -> one. Their order makes no difference, and nor does doing it again."""

import hashlib
import subprocess
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from gpumatrix.machine.paths import write_atomically
from gpumatrix.model.errors import CannotRun, UsageError
from gpumatrix.model.words import Verdict
from gpumatrix.results.receipts import Account, account_of, read_receipts, write_receipt
from gpumatrix.results.store import Store, encode, read_cells

RECORDS_PER_FILE = 5000  # with the longest tracebacks, still under GitHub's 100 MB for a file


class Gathered(Struct, frozen=True):
    records: int
    added: int
    account: Account


def gather(folders: Sequence[Path], into: Path) -> Gathered:
    lines = {encode(record) for record in read_cells(folders)}
    receipts = read_receipts(folders)
    records = len(lines)
    for record in read_cells([Store(into).folder]):
        lines.discard(encode(record))
    added = sorted(lines)
    for start in range(0, len(added), RECORDS_PER_FILE):
        content = b"".join(added[start : start + RECORDS_PER_FILE])
        write_atomically(into / f"merged-{hashlib.sha256(content).hexdigest()[:16]}.jsonl", content)
    for receipt in receipts:
        write_receipt(receipt, into)
    return Gathered(records, len(added), account_of(receipts, among=read_receipts([into])))


def check_pushable(folder: Path) -> None:
    if not (folder / ".git").exists():
        raise UsageError(f"--push: {folder} is not the top of a git checkout; check the results' branch out there")


def push(folder: Path) -> None:
    """Commits the results in a checkout of their own, and pushes its branch."""
    _git(folder, "add", "--all")
    if _git(folder, "status", "--porcelain"):
        author = ("-c", "user.name=gpumatrix", "-c", "user.email=gpumatrix@localhost")
        _git(folder, *author, "commit", "--message=Add results")
    _git(folder, "push", "origin", "HEAD")


def _git(folder: Path, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise CannotRun(Verdict.ABORTED, f"the results are merged but not pushed: {done.stderr.strip()}")
    return done.stdout
