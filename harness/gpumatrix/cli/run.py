from typer import Exit

from gpumatrix.cli.options import Json, RunOptions, with_run_options
from gpumatrix.model.errors import CannotRun


@with_run_options
def run(options: RunOptions, as_json: Json = False) -> None:
    """Run cases on a matrix of versions and print the table.

    Exit 0: measured, nothing unexpected (a known bug reproducing is expected). 1: an unexpected failure.
    2: bad usage or input. 3: incomplete.
    """
    from gpumatrix.cli.output import print_json, print_tables
    from gpumatrix.cli.progress import shown_progress
    from gpumatrix.cli.setup import plan_of, setup_of
    from gpumatrix.report.json import cells_object
    from gpumatrix.run import flow

    try:
        setup = setup_of(options)
        plan = plan_of(options, setup)
    except CannotRun:
        if as_json:
            print_json(cells_object([]))
        raise
    with shown_progress() as listener:
        cells = flow.run(plan, setup, listener)
    if as_json:
        print_json(cells_object(cells))
    else:
        print_tables(cells)
    raise Exit(flow.exit_code(cells))
