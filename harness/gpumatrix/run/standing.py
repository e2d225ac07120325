"""What a matrix says about running it night after night: its [run] table, and the values that move."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from packaging.utils import canonicalize_name

from gpumatrix.model.errors import UsageError, did_you_mean
from gpumatrix.model.job import Job, Pin, Source
from gpumatrix.plan import toml
from gpumatrix.plan.grid import Grid
from gpumatrix.plan.matrix import find_matrix, read_matrix
from gpumatrix.plan.planner import Request
from gpumatrix.plan.releases import Catalog
from gpumatrix.plan.values import Range, expand
from gpumatrix.results.receipts import Watched


class _Table(Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    build_from_source: bool = False
    accept_no_gpu: tuple[str, ...] = ()
    then: tuple[str, ...] = ()


class Standing(Struct, frozen=True):
    build_from_source: bool = False
    then: tuple[str, ...] = ()  # the matrices that a budget's spare time goes to
    watched: tuple[Watched, ...] = ()


def standing_of(request: Request, jobs: Sequence[Job], catalog: Catalog) -> Standing:
    table, grids = _read(request.matrix) if request.matrix else (_Table(), [])
    accepted = set(map(_words, table.accept_no_gpu))
    pins = {pin for job in jobs for pin in job.combination.pins}
    watched = {
        Watched(one.name, one.asked, one.release, bool(accepted & {(one.name,), (one.name, one.asked)}))
        for one in _moving(pins, [*grids, request.options], catalog)
    }
    is_whole = not (request.targets or request.grids)
    in_order = sorted(watched, key=lambda one: (one.name, one.asked))
    return Standing(table.build_from_source, table.then if is_whole else (), tuple(in_order))


def is_watched(pin: Pin, one: Watched) -> bool:
    return pin.name == one.name and _asked(pin) == one.asked and one.release in (None, pin.value)


def _asked(pin: Pin) -> str | None:
    if pin.source is Source.URL:
        return "branch" if pin.value.startswith("git+") else None
    return {Source.NIGHTLY: "nightly", Source.RELEASE: "latest"}.get(pin.source)


def _moving(pins: set[Pin], grids: Iterable[Grid], catalog: Catalog) -> Iterator[Watched]:
    open_ended = {
        name
        for grid in grids
        for name, values in grid.axes.items()
        if any(isinstance(value, Range) and not value.range for value in values)
    }
    for name in {pin.name for pin in pins}:
        candidates = [Watched(name, "nightly"), Watched(name, "branch")]
        if name in open_ended:
            candidates += [Watched(name, "latest", pin.value) for pin in expand(name, [Range(last=1)], catalog, ())]
        yield from (one for one in candidates if any(is_watched(pin, one) for pin in pins))


def _read(matrix: str) -> tuple[_Table, list[Grid]]:
    path = find_matrix(matrix)
    document = {key.lower(): value for key, value in toml.parse(toml.read_text(path), str(path)).items()}
    written = {canonicalize_name(key): value for key, value in document.get("run", {}).items()}
    listed = {
        key: [one] if isinstance(one, str) and key != "build-from-source" else one for key, one in written.items()
    }
    table, grids = toml.convert(listed, _Table, f"{path}, [run]"), read_matrix(path)
    axes = {name for grid in grids for name in grid.axes}
    for text in table.accept_no_gpu:
        name, *asked = _words(text)
        if name not in axes or asked not in ([], ["latest"], ["nightly"], ["branch"]):
            raise UsageError(
                f"{path}, [run], accept-no-gpu: {text!r} is not an axis, alone or followed by latest, nightly or "
                f"branch.{did_you_mean(name, axes - {name})}"
            )
    try:
        then = [find_matrix(str(path.parent / name) if (path.parent / name).is_file() else name) for name in table.then]
    except UsageError as error:
        raise UsageError(f"{path}, [run], then: {error}") from None
    return _Table(table.build_from_source, table.accept_no_gpu, tuple(map(str, then))), grids


def _words(text: str) -> tuple[str, ...]:
    return tuple(map(canonicalize_name, text.replace("==", " ").split())) or ("",)
