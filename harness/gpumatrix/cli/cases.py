from pathlib import Path
from typing import Annotated

from typer import Argument

from gpumatrix.cli.options import Json


def cases(
    patterns: Annotated[list[str] | None, Argument(metavar="[GLOB]...", help="Only these cases.")] = None,
    as_json: Json = False,
) -> None:
    """List the corpus."""
    import textwrap

    import msgspec

    from gpumatrix.cli.output import print_json
    from gpumatrix.model.target import Header
    from gpumatrix.plan.targets import corpus, find_targets

    found = [(case, case.header or Header()) for case in (find_targets(patterns, Path()) if patterns else corpus())]
    if as_json:
        listed = [
            {
                "name": case.name,
                "library": Path(case.path).parent.name,
                "summary": case.summary,
                "dependencies": case.dependencies,
                **msgspec.structs.asdict(header),
                "gpu": "required" if header.gpu_need else "optional",
                "gpu_need": header.gpu_need,
            }
            for case, header in found
        ]
        print_json({"cases": listed})
        return
    for case, header in found:
        print(f"{case.name}  ({header.category}, {header.kind}{', needs a GPU' if header.gpu_need else ''})")
        for line in [*textwrap.wrap(case.summary, 78), *filter(None, [header.report])]:
            print(f"  {line}")
