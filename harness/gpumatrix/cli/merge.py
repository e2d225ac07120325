import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from gpumatrix.cli.options import Json


def merge(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Results, of shards or of whole runs.")],
    output: Annotated[Path, Option(metavar="DIR", help="Gets the records that it does not hold yet.")],
    push: Annotated[bool, Option("--push", help="--output is a git checkout: commit and push it.")] = False,
    as_json: Json = False,
) -> None:
    """Gather results into one folder. Order makes no difference, and nor does doing it twice.

    Exit 3: all was merged, but a shard is missing, or a value that needs a GPU ran on none.
    """
    from gpumatrix.cli.output import print_json
    from gpumatrix.report.changes import shortfalls
    from gpumatrix.report.wording import counted
    from gpumatrix.results import gather

    if push:
        gather.check_pushable(output)
    gathered = gather.gather(folders, output)
    if push:
        gather.push(output)
    lacking = shortfalls(gathered.account)
    if as_json:
        print_json({"records": gathered.records, "added": gathered.added, "incomplete": lacking})
    else:
        print(f"{counted(gathered.records, 'record')}, {gathered.added:,} of them new to {output}.")
    for line in lacking:
        print(line, file=sys.stderr)
    raise Exit(3 if lacking else 0)
