"""Which worker gets which cell. Knows nothing of Dask."""

from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass, field

from gpumatrix.run.records import Work

# A second worker installs an environment only when more cells than this wait for each slot that has it.
BACKLOG_PER_SLOT = 4


@dataclass(frozen=True, eq=False)
class Errand:
    number: int  # of its job, as workers know it
    work: Work
    test: str | None = None
    failures: tuple[tuple[str, str], ...] = ()  # each worker that was lost with it or aborted it, and why


@dataclass
class Hand:
    """A worker."""

    slots: int
    obstacles: dict[int, str] = field(default_factory=dict)  # the jobs that it cannot run
    environments: set[str] = field(default_factory=set)
    builds: set[str] = field(default_factory=set)  # of torch, which it has downloaded
    busy: int = 0


class Waiting:
    """Environments keep the order in which they first came."""

    def __init__(self) -> None:
        self._errands: dict[str, deque[Errand]] = {}
        self._builds: dict[str, str] = {}

    def __bool__(self) -> bool:
        return any(self._errands.values())

    def add(self, errand: Errand) -> None:
        name = errand.work.lock.name
        self._errands.setdefault(name, deque()).append(errand)
        self._builds[name] = torch_build(errand.work)

    def drain(self) -> list[Errand]:
        every = [errand for its in self._errands.values() for errand in its]
        self._errands.clear()
        return every

    def take(self, address: str, hands: Mapping[str, Hand]) -> Errand | None:
        """What the worker has installed; then what nobody has, on a torch that it has; last, another's backlog."""
        hand = hands[address]
        downloaded = Counter(build for one in hands.values() for build in one.builds)
        best: tuple[tuple[int, int], str, Errand] | None = None
        for name, errands in self._errands.items():
            errand = next((one for one in errands if can_take(address, hand, one)), None)
            if errand is None:
                continue
            if name in hand.environments:
                best = (0, 0), name, errand
                break
            slots = sum(
                one.slots for at, one in hands.items() if name in one.environments and can_take(at, one, errand)
            )
            build = self._builds[name]
            rank = 1 + bool(slots), 0 if build in hand.builds else 1 + bool(downloaded[build])
            if len(errands) > slots * BACKLOG_PER_SLOT and (best is None or rank < best[0]):
                best = rank, name, errand
        if best is None:
            return None
        _, name, errand = best
        self._errands[name].remove(errand)
        hand.environments.add(name)
        hand.builds.add(self._builds[name])
        return errand


def can_take(address: str, hand: Hand, errand: Errand) -> bool:
    return errand.number not in hand.obstacles and address not in dict(errand.failures)


def torch_build(work: Work) -> str:
    torch = work.lock.packages.get("torch")
    return f"{torch.version} {torch.origin}" if torch else ""
