from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from gpumatrix.cli.options import Json


class Action(StrEnum):
    SHOW = "show"
    PRUNE = "prune"


def cache(
    action: Annotated[Action, Argument(help="`prune` removes the environments that no run is using.")] = Action.SHOW,
    older_than: Annotated[
        float, Option(min=0, metavar="DAYS", help="Prune only what has not been used for so long.")
    ] = 0,
    as_json: Json = False,
) -> None:
    """Show or prune disk use. GPUMATRIX_CACHE_DIR moves the cache. Results are never touched."""
    import msgspec
    from rich.filesize import decimal

    from gpumatrix.cli.output import print_json
    from gpumatrix.envs.disk import prune, usage
    from gpumatrix.report.wording import counted

    removed = prune(older_than) if action is Action.PRUNE else 0
    used = usage()
    if as_json:
        print_json({**msgspec.structs.asdict(used), "removed": removed})
        return
    if action is Action.PRUNE:
        print(f"Removed {counted(removed, 'environment')}.")
    print(f"{used.folder}: {counted(used.environments, 'environment')}")
    print(f"  {decimal(used.own_bytes):>10}  its own, which `gpumatrix cache prune` frees")
    print(f"  {decimal(used.linked_bytes):>10}  links to files in uv's cache")
    print(f"  {decimal(used.free_bytes):>10}  free on this disk")
    print(f"Downloads stay in {used.uv_cache} until `uv cache clean`.")
