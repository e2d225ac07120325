"""The few kinds of block that the answer is made of, as plain text and as Markdown."""

import re
import textwrap
from collections.abc import Iterable

from msgspec import Struct


class Heading(Struct, frozen=True):
    text: str


class Paragraph(Struct, frozen=True):
    text: str


class Quoted(Struct, frozen=True):
    """An error. Folded on a terminal."""

    text: str


class Pasted(Struct, frozen=True):
    """A constraint or a command, after the line that introduces it. Never folded."""

    lead: str
    text: str


class Table(Struct, frozen=True):
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


Block = Heading | Paragraph | Quoted | Pasted | Table


def as_text(blocks: Iterable[Block], width: int) -> str:
    def folded(text: str, first: str = "", rest: str = "") -> str:
        options = {"break_long_words": False, "break_on_hyphens": False}
        return textwrap.fill(text, width, initial_indent=first, subsequent_indent=rest, **options)  # type: ignore[arg-type]

    parts = []
    for block in blocks:
        if isinstance(block, Table):
            widths = [max(len(row[at]) for row in block.rows) for at in range(len(block.header) - 1)]
            starts = [
                "  " + "".join(f"{text:<{n + 2}}" for text, n in zip(row, widths, strict=False)) for row in block.rows
            ]
            lines = (folded(row[-1], start, " " * 6) or start for start, row in zip(starts, block.rows, strict=True))
            parts.append("\n" + "\n".join(line.rstrip() for line in lines))
        elif isinstance(block, Quoted):
            parts.append(folded(block.text, " " * 4, " " * 4))
        elif isinstance(block, Pasted):
            parts.append(f"\n{folded(block.lead)}\n    {block.text}")
        else:
            parts.append("\n" + folded(block.text))
    return "\n".join(parts).lstrip("\n") + "\n"


def as_markdown(blocks: Iterable[Block]) -> str:
    from gpumatrix.report.markdown import escape, table

    parts = []
    for block in blocks:
        if isinstance(block, Table):
            parts.append(table(block.header, block.rows))
        elif isinstance(block, Quoted | Pasted):
            fence = max(["``", *re.findall("`+", block.text)], key=len) + "`"
            parts += [escape(block.lead)] if isinstance(block, Pasted) else []
            parts.append(f"{fence}text\n{block.text}\n{fence}")
        else:
            parts.append(("### " if isinstance(block, Heading) else "") + escape(block.text))
    return "\n\n".join(parts) + "\n"
