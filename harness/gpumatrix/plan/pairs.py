"""A few points in which any two values that may meet do, found without expanding the product."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, product

Choice = dict[int, int]  # an axis -> one of its values, both by number
Pair = tuple[tuple[int, int], tuple[int, int]]


def covering(sizes: Sequence[int], is_excluded: Callable[[Choice], bool], bound: Sequence[int]) -> Iterator[Choice]:
    """`is_excluded` also judges part of a point; `bound` are the axes that it looks at."""
    uncovered: dict[Pair, None] = {
        ((one, first), (other, second)): None
        for one, other in combinations(range(len(sizes)), 2)
        for first, second in product(range(sizes[one]), range(sizes[other]))
    }
    order = [*bound, *(axis for axis in range(len(sizes)) if axis not in bound)]  # dead ends show early

    def gain(choice: Choice, value: tuple[int, int]) -> int:
        return sum((min(held, value), max(held, value)) in uncovered for held in choice.items())

    def complete(choice: Choice) -> Choice | None:
        if is_excluded(choice):
            return None
        axis = next((axis for axis in order if axis not in choice), None)
        if axis is None:
            return choice
        best_first = sorted(range(sizes[axis]), key=lambda value: -gain(choice, (axis, value)))
        return next(filter(None, (complete({**choice, axis: value}) for value in best_first)), None)

    for pair in list(uncovered):
        if pair in uncovered and (choice := complete(dict(pair))):
            for covered in combinations(sorted(choice.items()), 2):
                uncovered.pop(covered, None)
            yield choice
