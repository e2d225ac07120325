"""A comparison for the terminal, as Markdown and as JSON. It opens with coverage, since green must mean tested."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from gpumatrix.model.cell import Cell
from gpumatrix.model.names import version_order
from gpumatrix.model.words import CPU, RAN
from gpumatrix.report.json import to_json
from gpumatrix.report.wording import brief, counted, tally
from gpumatrix.results.diff import Change, Diff, Entry, Pair
from gpumatrix.results.lineage import kind_of_device
from gpumatrix.results.receipts import Account, Watched

# A job summary may have 1 MiB. The JSON has everything.
ENTRIES_SHOWN, CELLS_SHOWN, NAMES_SHOWN, LINE_LIMIT = 20, 5, 8, 600
TITLES = {
    Change.OPEN: "Regressions still open",
    Change.BROKEN: "Newly broken",
    Change.FIXED: "Fixed",
    Change.CHANGED: "Changed error",
    Change.FLAKY: "Flaky",
    Change.UNCOMPARED: "Failing, with nothing earlier to compare",
    Change.NOT_RUN: "Not run",
}
_STYLES = {Change.BROKEN: "bold red", Change.FIXED: "bold green"}


class Comparison(Struct, frozen=True):
    diff: Diff
    cells: Sequence[Cell]  # the new ones
    account: Account


class _Section(Struct, frozen=True):
    title: str
    items: list[list[str]]  # each a line, then the lines beneath it
    style: str = "bold"


def print_changes(comparison: Comparison) -> None:
    from rich.console import Console
    from rich.text import Text

    console = Console(highlight=False, soft_wrap=True)
    for number, section in enumerate(_sections(comparison)):
        console.print(Text("\n" * bool(number) + section.title, section.style))
        for line in _indented(section, console.width):
            console.print(Text(line))


def changes_text(comparison: Comparison) -> str:
    return "\n\n".join("\n".join([one.title, *_indented(one, 120)]) for one in _sections(comparison)) + "\n"


def changes_markdown(comparison: Comparison) -> str:
    from gpumatrix.report.markdown import escape

    blocks = []
    for section in _sections(comparison):
        lines = [f"{'  ' * bool(at)}- {escape(line)}" for item in section.items for at, line in enumerate(item)]
        blocks += [f"## {section.title}", "\n".join(lines)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def changes_json(comparison: Comparison) -> str:
    return to_json(changes_object(comparison))


def changes_object(comparison: Comparison) -> dict[str, object]:
    entries = {str(change): list(map(_entry_object, its)) for change, its in comparison.diff.items()}
    return {"coverage": coverage_object(comparison.cells, comparison.account), **entries}


def coverage_object(cells: Sequence[Cell], account: Account) -> dict[str, object]:
    return {
        "cells": len(cells),
        "ran": _ran(cells),
        "watched": account.watched,
        "gaps": account.gaps,
        "missing": account.missing,
    }


def shortfalls(account: Account) -> list[str]:
    advice = "; list it under accept-no-gpu in the matrix's [run] table to accept that."
    return [*account.missing, *(f"{_named(one)} ran on no GPU{advice}" for one in account.gaps)]


def _sections(comparison: Comparison) -> Iterator[_Section]:
    yield _Section("Coverage", [[line] for line in _coverage(comparison.cells, comparison.account)])
    for change, title in TITLES.items():
        entries = comparison.diff[change]
        items = [[line[:LINE_LIMIT] for line in _entry_lines(entry)] for entry in entries[:ENTRIES_SHOWN]]
        items += [[line] for line in _more(len(entries) - ENTRIES_SHOWN)]
        if entries:
            cells = counted(sum(len(entry.pairs) for entry in entries), "cell")
            count = cells if change is Change.NOT_RUN else f"{len(entries):,} ({cells})"
            yield _Section(f"{title}: {count}", items, _STYLES.get(change, "bold"))
        elif change in (Change.OPEN, Change.BROKEN):
            yield _Section(f"{title}: none", [])


def _coverage(cells: Sequence[Cell], account: Account) -> Iterator[str]:
    yield tally(cells)
    ran = _ran(cells)
    where = ", ".join(f"{count:,} on {'the CPU' if name == CPU else name}" for name, count in ran.items())
    yield f"Ran: {where}{', none on a GPU' * (set(ran) == {CPU})}." if ran else "Nothing ran."
    for one in account.watched:
        if one not in account.gaps:
            accepted = ", which the matrix accepts" * one.accepts_no_gpu
            yield f"{_named(one)} ran on {', '.join(one.gpus) or f'no GPU{accepted}'}."
    yield from (f"INCOMPLETE: {line}" for line in shortfalls(account))


def _ran(cells: Sequence[Cell]) -> dict[str, int]:
    return dict(Counter(cell.device for cell in cells if cell.verdict in RAN).most_common())


def _named(one: Watched) -> str:
    values = ", ".join(one.resolved) or one.release
    return f"{one.name} {one.asked}" + (f" ({values})" if values else "")


def _entry_lines(entry: Entry) -> Iterator[str]:
    yield brief(entry.error or "no error was recorded")
    before, after = entry.pairs[0].before, entry.pairs[0].after
    if before and after and before.error and after.error and after.verdict in RAN:
        yield f"was: {brief(before.error)}"
    if shared := [f"{name} {_either(old)} -> {_either(new)}" for name, (old, new) in _shared(entry).items()]:
        rest = len(shared) - NAMES_SHOWN
        yield f"differs: {', '.join(shared[:NAMES_SHOWN])}{f' and {rest} more' * (rest > 0)}"
    for pair in entry.pairs[:CELLS_SHOWN]:
        cell = pair.cell
        where = [*(f"{name} {value}" for name, value in cell.combination.items()), kind_of_device(cell)]
        stand_in = ", with a stand-in" * bool(cell.stand_ins)
        verdicts = " -> ".join(filter(None, _verdicts(pair)))
        yield f"{cell.case} ({', '.join(where)}{stand_in}): {verdicts}"
    yield from _more(len(entry.pairs) - CELLS_SHOWN)


def _verdicts(pair: Pair) -> tuple[str | None, str]:
    return pair.before.verdict if pair.before else None, pair.after.verdict if pair.after else "missing"


def _shared(entry: Entry) -> dict[str, list[list[str]]]:
    every = [pair.differences for pair in entry.pairs] if entry.shared else []
    return {
        name: [sorted({one[name][side] or "absent" for one in every}, key=version_order) for side in (0, 1)]
        for name in entry.shared
    }


def _either(values: Iterable[str]) -> str:
    return " or ".join(values)


def _more(count: int) -> list[str]:
    return [f"and {count:,} more, which --json lists"] if count > 0 else []


def _indented(section: _Section, width: int) -> Iterator[str]:
    for item in section.items:
        for number, line in enumerate(item):
            margin = "    " if number else "  "
            yield from textwrap.wrap(
                line, width, initial_indent=margin, subsequent_indent=margin + "    ", break_on_hyphens=False
            )


def _entry_object(entry: Entry) -> dict[str, object]:
    return {
        "error": entry.error,
        "packages": {name: {"before": old, "after": new} for name, (old, new) in _shared(entry).items()},
        "cells": list(map(_pair_object, entry.pairs)),
    }


def _pair_object(pair: Pair) -> dict[str, object]:
    return {
        **{name: getattr(pair.cell, name) for name in ("case", "combination", "device", "idle_gpu", "stand_ins")},
        **dict(zip(("from", "to"), _verdicts(pair), strict=True)),
        "error": pair.after and pair.after.error,
        "error_before": pair.before and pair.before.error,
        "packages": {name: {"before": old, "after": new} for name, (old, new) in pair.differences.items()},
    }
