"""TOML that users write, checked once, with errors that name the place."""

import re
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from gpumatrix.model.errors import UsageError, did_you_mean
from gpumatrix.model.words import Category, Kind

LINE_SHOWN = 120
T = TypeVar("T", bound=msgspec.Struct)


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise UsageError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None


def parse(text: str, place: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text, parse_float=str)  # python = 3.10 is not 3.1
    except tomllib.TOMLDecodeError as error:
        at = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1].strip(" \r")[:LINE_SHOWN] if at else ""
        # As a literal, which shows a no-break space for what it is.
        raise UsageError(f"{place}: {error}" + (f": {line!r}" if line else "")) from None


def convert(table: Any, kind: type[T], place: str) -> T:
    try:
        return msgspec.convert(table, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        where = f"{place}, {key.rstrip('`')}" if key else place
        if unknown := re.search(r"unknown field `(.*)`", problem):
            keys = _keys(msgspec.inspect.type_info(kind))
            raise UsageError(f"{where}: unknown key {unknown[1]!r}.{did_you_mean(unknown[1], keys)}") from None
        if value := re.search(r"Invalid enum value '(.*)'", problem):
            words = [*map(str, Category), *map(str, Kind), "optional", "required", "minor", "all", "pairs"]
            raise UsageError(f"{where}: {value[1]!r} is not allowed here.{did_you_mean(value[1], words)}") from None
        raise UsageError(f"{where}: {problem}") from None


def _keys(info: Any) -> set[str]:
    fields = getattr(info, "fields", ())
    inner = [
        *(field.type for field in fields),
        *getattr(info, "types", ()),
        *filter(None, [getattr(info, "item_type", 0)]),
    ]
    return {field.encode_name for field in fields}.union(*map(_keys, inner))
