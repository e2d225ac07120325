"""A combination, resolved; and a lock, installed."""

from datetime import date
from typing import Literal

from msgspec import Struct

from gpumatrix.model.digest import digest


class Interpreter(Struct, frozen=True):
    path: str
    version: str
    stdlib: str

    @property
    def minor(self) -> str:
        return ".".join(self.version.split(".")[:2])


class Locked(Struct, frozen=True, omit_defaults=True):
    version: str
    location: str | None = None  # where to install it from, if not from the package index; may hold secrets
    origin: str | None = None  # what a version does not say: a commit, a wheel's name, a content hash
    size: int | None = None  # of the download
    make: Literal["python-only", "compile"] | None = None  # `location` is a source archive that we make a wheel of
    borrowed: tuple[str, ...] = ()  # its files in the host's installation, which are linked and not installed


class CutOff(Struct, frozen=True, omit_defaults=True):
    as_of: date | None = None  # None is now
    exempt: dict[str, date | None] = {}  # packages with a date of their own, or with none
    enforced: bool = True  # not on an index without upload times


class Lock(Struct, frozen=True):
    interpreter: Interpreter
    platform: str
    packages: dict[str, Locked]
    cut_off: CutOff
    find_links: tuple[str, ...] = ()
    builder: "Lock | None" = None  # holds the torch that the case builds its extension against

    @property
    def versions(self) -> dict[str, str]:
        return {name: package.version for name, package in self.packages.items()}

    @property
    def origins(self) -> dict[str, str]:
        return {name: package.origin for name, package in self.packages.items() if package.origin}

    @property
    def name(self) -> str:
        """The same on every machine that installs the same things."""
        builder = self.builder and self.builder.name
        return digest(self.interpreter.version, self.platform, self.versions, self.origins, builder)


class Environment(Struct, frozen=True):
    folder: str
    bytecode: dict[str, str]  # a folder of sources -> the folder that keeps their bytecode
    versions: dict[str, str]  # as installed
    modules: dict[str, str]  # top-level module -> its distribution
    cuda: str | None  # what torch itself says it was built for

    # The rest is known only of environments that gpumatrix made.
    site: str = ""
    made: int = 0  # when, in nanoseconds
    state: str = ""  # a hash of its files' names, sizes and times
    files: int = 0
    footprint: dict[str, tuple[int, int]] = {}  # distribution -> an inode that tells its copies apart, and its bytes
    contents: dict[str, str] = {}  # top-level module -> a hash of its files
    start_up: str = ""  # a hash of the .pth files
    entry_points: str = ""  # a hash of those that libraries look for

    @property
    def python(self) -> str:
        return f"{self.folder}/bin/python"
