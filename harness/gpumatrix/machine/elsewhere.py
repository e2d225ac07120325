"""Planning for another machine, as bundles and shipped locks do."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from packaging.tags import Tag

_LEGACY_TAGS = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


class Elsewhere(Struct, frozen=True):
    """A Linux machine with one Python."""

    python: str
    architecture: str
    glibc: int = 28  # 2.28, which torch's own wheels need
    installed: dict[str, str] = {}

    @property
    def uv_platform(self) -> str:
        return f"{self.architecture}-manylinux_2_{self.glibc}"

    @property
    def wheel_platforms(self) -> list[str]:
        series = [
            one for glibc in range(self.glibc, 4, -1) for one in (f"manylinux_2_{glibc}", _LEGACY_TAGS.get(glibc))
        ]
        return [f"{one}_{self.architecture}" for one in (*series, "linux") if one]


_current: list[Elsewhere] = []


def elsewhere() -> Elsewhere | None:
    return _current[-1] if _current else None


@contextmanager
def as_if_on(machine: Elsewhere) -> Iterator[None]:
    """Meanwhile, in every thread, the platform, the one Python and the host's packages are `machine`'s."""
    _current.append(machine)
    try:
        yield
    finally:
        _current.pop()


def wheel_tags(python: str) -> list["Tag"]:
    """Of the wheels that this version of Python takes on the machine being planned for, best first."""
    from packaging.tags import compatible_tags, cpython_tags

    number = tuple(map(int, python.split(".")[:2]))
    platforms = machine.wheel_platforms if (machine := elsewhere()) else None
    own = f"cp{number[0]}{number[1]}"
    return [*cpython_tags(number, [own], platforms), *compatible_tags(number, own, platforms)]
