"""Resolves a combination: chooses its Python, and asks uv again until dates, rules and builds all fit."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta

from msgspec.structs import replace

from gpumatrix.envs import host, pythons, rules
from gpumatrix.envs.resolver import Answer, Question, resolve
from gpumatrix.envs.uv import UvFailed
from gpumatrix.machine.elsewhere import elsewhere
from gpumatrix.machine.host import platform_name
from gpumatrix.model.errors import CannotRun, UsageError
from gpumatrix.model.job import Build, Combination, Source
from gpumatrix.model.lock import CutOff, Interpreter, Lock
from gpumatrix.model.names import requirement
from gpumatrix.model.words import Verdict
from gpumatrix.plan.builds import NIGHTLY
from gpumatrix.plan.combine import GRACE, named_requirements
from gpumatrix.plan.releases import Catalog

NO_UPLOAD_TIMES = (
    "the package index gives no upload times, so old releases cannot get the dependencies of their day. "
    "Pass --as-of now to take today's, or use an index that gives them (PEP 700). "
    "The default and full matrices need neither."
)
_EXTENSIONS = ("torchvision", "torchaudio", "xformers", "autoawq-kernels")
# Each would compile for hours from source, against whichever torch its build happened to get.
NEVER_COMPILED = ("torch", "triton", "flash-attn", "bitsandbytes", *_EXTENSIONS)
_PYTEST = ("pytest", "pluggy", "iniconfig")
_PYTEST_MAY_NEED = frozenset({"packaging", "pygments", "exceptiongroup", "tomli", "typing-extensions"})
_EXTENSION_LAG = timedelta(days=90)  # an extension's build for a new torch comes out later
_ABOUT_PYTHON = re.compile(
    r"Python (ABI|implementation) tag|Python version|requires Python|on Python[<>=]|no usable wheels"
)


def solve(combination: Combination, build: Build | None, catalog: Catalog) -> Lock:
    """Takes the first Python that has wheels for everything; failing that, the first that resolves."""
    first_trouble: CannotRun | None = None
    fallback: tuple[Interpreter | str, _Attempt, Answer] | None = None
    for python in pythons.candidates(combination.python, combination.requires_python):
        attempt = _Attempt(combination, build, python, catalog)
        try:
            answer = attempt.solve()
            lacking = [name for name in answer.from_source if _has_wheels_for_other_pythons(name, answer, catalog)]
            if not lacking:
                return attempt.lock(answer, pythons.obtain(python))
            if machine := elsewhere():
                wanted = f"{lacking[0]} {answer.packages[lacking[0]].version}"
                raise CannotRun(Verdict.SKIPPED, f"{wanted} has no wheel for Python {machine.python} on the target")
            fallback = fallback or (python, attempt, answer)
        except CannotRun as trouble:
            if trouble.verdict is Verdict.ABORTED:
                raise
            is_missing = trouble.reason.startswith("no interpreter")
            first_trouble = trouble if is_missing or first_trouble is None else first_trouble
            if not (is_missing or _ABOUT_PYTHON.search(trouble.reason)):
                first_trouble = trouble if first_trouble.verdict is Verdict.UNINSTALLABLE else first_trouble
                break
    if fallback:
        return fallback[1].lock(fallback[2], pythons.obtain(fallback[0]))
    raise first_trouble or CannotRun(
        Verdict.SKIPPED, f"no interpreter: no Python is {combination.python or combination.requires_python}"
    )


def _has_wheels_for_other_pythons(name: str, answer: Answer, catalog: Catalog) -> bool:
    number = answer.packages[name].version
    with suppress(CannotRun):
        release = catalog.listing(name, lambda cached: cached.exactly(number)).exactly(number)
        return release is not None and release.has_wheels_here
    return False


class _Attempt:
    """With one Python."""

    def __init__(
        self, combination: Combination, build: Build | None, python: Interpreter | str, catalog: Catalog
    ) -> None:
        self._combination, self._build, self._python, self._catalog = combination, build, python, catalog
        self._rules = rules.applying(combination, {pin.name: pin.value for pin in combination.pins})
        self._expected = rules.expected(combination) - self._rules
        self._wheels: dict[str, str | None] = {}  # from PyTorch's index
        self._find_links: tuple[str, ...] = ()
        self._firm: set[str] = set()
        self._borrowed: set[str] = set()
        pins = [pin for pin in combination.pins if pin.source is not Source.ABSENT]
        self._exempt: dict[str, date | None] = dict.fromkeys([*_PYTEST, *(pin.name for pin in pins)])
        as_of = combination.as_of or date.max
        self._late = [
            pin.released for pin in pins if pin.source is not Source.HOST and (pin.released or date.max) > as_of
        ]
        if isinstance(python, Interpreter) and (firm := host.borrowed_firmly(combination, python)):
            own = {pin.name for pin in combination.pins if pin.source is not Source.HOST}
            # pytest has no date to keep, so a bundle need not carry one that the target has.
            spare = {"pytest"} & set(host.host_packages(python) if elsewhere() else ())
            self._firm, self._borrowed = firm, host.with_dependencies(firm | spare, python) - own

    def solve(self) -> Answer:
        if self._build:
            self._take_from_torch_index({"torch": self._build.torch})
        while True:
            try:
                answer = resolve(self._question(), self._python)
            except UvFailed as failure:
                if self._forget_expected() or (failure.found_no_solution and self._loosen(str(failure))):
                    continue
                raise failure.explained(resolving=True) from None
            versions = {name: package.version for name, package in answer.packages.items()}
            applying = rules.applying(self._combination, versions)
            if not self._expected <= applying and self._forget_expected():
                continue
            unmet = applying - self._rules - self._expected
            self._rules |= unmet
            if not self._take_from_torch_index(versions) and not unmet:
                self._check_pins(versions)
                return answer

    def _forget_expected(self) -> bool:
        had, self._expected = bool(self._expected), set()
        return had

    def lock(self, answer: Answer, interpreter: Interpreter) -> Lock:
        borrowed = {name: host.borrow(name, interpreter) for name in self._borrowed if name in answer.packages}
        cut_off = CutOff(self._combination.as_of, self._exempt)
        return Lock(interpreter, platform_name(), answer.packages | borrowed, cut_off, self._find_links)

    def _question(self) -> Question:
        combination = self._combination
        pins = dict(self._pinned())
        direct = {pin.name for pin in combination.pins if pin.source is Source.URL}
        direct |= {needed.name for needed in named_requirements(combination) if needed.url}
        added = sorted(rule.add for rule in self._rules | self._expected if rule.add)
        return Question(
            requirements=(*pins.values(), *combination.requirements, *added, *sorted(self._firm)),
            cut_off=CutOff(combination.as_of, self._exempt),
            constraints=(
                *sorted(rule.limit for rule in self._rules if rule.limit),
                *(f"{name} @ {url}" for name, url in self._wheels.items() if url and name not in pins),
                *map(self._stub, sorted(self._borrowed)),
            ),
            overrides=(
                *combination.overrides,
                *(pins[pin.name] for pin in combination.pins if pin.forced and pin.name in pins),
            ),
            excludes=tuple(pin.name for pin in combination.pins if pin.source is Source.ABSENT),
            only_binary=tuple(name for name in NEVER_COMPILED if name not in direct),
            find_links=self._find_links,
            preferred=combination.preferred,
        )

    def _pinned(self) -> Iterator[tuple[str, str]]:
        for pin in self._combination.pins:
            if url := self._wheels.get(pin.name):
                yield pin.name, replace(pin, source=Source.URL, value=url).requirement
            elif pin.source is Source.HOST:
                yield pin.name, self._stub(pin.name)
            elif pin.source is not Source.ABSENT:
                is_pypi_build = pin.name == "torch" and self._build and self._build.cuda
                yield pin.name, (replace(pin, value=pin.value.partition("+")[0]) if is_pypi_build else pin).requirement

    def _stub(self, name: str) -> str:
        return host.stub(name, pythons.obtain(self._python))

    def _take_from_torch_index(self, versions: dict[str, str]) -> bool:
        if self._build is None or self._build.from_pypi:
            return False
        from gpumatrix.envs import torch_index

        settings = self._catalog.settings
        python = self._python.minor if isinstance(self._python, Interpreter) else self._python
        is_nightly = self._build.torch == NIGHTLY
        direct = {pin.name for pin in self._combination.pins if pin.source in (Source.URL, Source.HOST, Source.ABSENT)}
        asked = {needed.name for needed in named_requirements(self._combination)}
        self._find_links = torch_index.pages_for_dependencies(self._build, settings)
        self._exempt |= dict.fromkeys(("triton", "pytorch-triton") if is_nightly else ())
        before = len(self._wheels)
        for name in ("torch", *torch_index.BUILT_WITH_TORCH):
            if name in self._wheels or name in direct:
                continue
            if is_nightly and name != "torch":  # no release fits a nightly, so they come from the same night
                if name in asked and name != "xformers":
                    night = (self._wheels["torch"] or "").rpartition("/")[2].split("-")[1].replace("%2B", "+")
                    self._wheels[name] = torch_index.wheel_for(name, night, self._build, python, settings)
            elif name in versions:
                self._wheels[name] = torch_index.wheel_for(name, versions[name], self._build, python, settings)
        return len(self._wheels) > before

    def _loosen(self, said: str) -> bool:
        """Lets go of the least that uv's complaint points to. False if the combination itself is at fault."""
        blocked = {requirement(name).name for name in re.findall(r"`([\w.-]+)` was filtered by `exclude-newer`", said)}
        dates = {name: day for name in blocked - set(self._exempt) for day in self._own_date(name, said)}
        self._exempt |= dates
        if dates:
            return True
        mentioned = set(re.findall(r"[a-z][a-z0-9-]*", said))
        # uv gives no hint where only an extension's builds for older torches came out in time.
        if (as_of := self._combination.as_of) and (lagging := mentioned.intersection(_EXTENSIONS) - set(self._exempt)):
            is_dated = not self._firm and None not in self._late
            day = max([as_of, *filter(None, self._late)]) + _EXTENSION_LAG if is_dated else None
            self._exempt |= dict.fromkeys(sorted(lagging), day)
            return True
        in_the_way = mentioned & (self._borrowed - self._firm)
        self._borrowed -= in_the_way
        return bool(in_the_way)

    def _own_date(self, name: str, said: str) -> list[date | None]:
        """The one cut-off that a package which the date blocks may have instead; none if the date holds for it."""
        if "is missing an upload date" in said:
            listing = self._catalog.listing(name)
            if listing.lacks_dates:
                raise UsageError(NO_UPLOAD_TIMES)
            if not any(release.date for release in listing.releases):
                return [None]  # from a folder or a private index
        if name in _PYTEST_MAY_NEED or None in self._late or (self._wheels and name.startswith(("nvidia-", "cuda-"))):
            return [None]
        return [max(filter(None, self._late)) + GRACE] if self._late else []

    def _check_pins(self, versions: dict[str, str]) -> None:
        for pin in self._combination.pins:
            got = versions.get(pin.name, "nothing")
            if pin.source is Source.RELEASE and not requirement(f"x=={pin.value.partition('+')[0]}").specifier.contains(
                got, True
            ):
                reason = f"{pin.requirement} resolved to {got}; an override, or one in uv's settings, is in the way"
                raise CannotRun(Verdict.ABORTED, reason)
