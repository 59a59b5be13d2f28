"""Stratified, seeded splits that keep groups whole.

The things being split are *items*: sequences, or fragments under the paper's DI.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from seqgrid.data.folds import assign_folds

FIT, VALIDATION, TEST = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Items:
    labels: np.ndarray  # (items,) class numbers
    groups: np.ndarray  # (items,) items of one group stay on one side
    weights: np.ndarray  # (items,) what each counts towards a share or a count

    def take(self, mask: np.ndarray) -> "Items":
        return Items(self.labels[mask], self.groups[mask], self.weights[mask])

    @cached_property
    def class_weights(self) -> np.ndarray:
        return np.bincount(self.labels, self.weights).astype(np.int64)

    @cached_property
    def parts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The group, class and weight of each group's share of a class, sorted by group."""
        classes = len(self.class_weights)
        pairs, part = np.unique(self.groups.astype(np.int64) * classes + self.labels, return_inverse=True)
        return pairs // classes, pairs % classes, np.bincount(part, self.weights).astype(np.int64)

    @cached_property
    def class_groups(self) -> np.ndarray:
        """How many groups each class is spread over."""
        return np.bincount(self.parts[1])


def hold_out_total(items: Items, total: int, seed: int) -> np.ndarray:
    """A mask of items that weigh about `total`, drawn from each class in proportion to its size."""
    random = np.random.default_rng(seed)
    sizes = items.class_weights
    room = np.where(items.class_groups > 1, sizes - 1, 0)
    exact = sizes * total / sizes.sum()
    targets = np.minimum(exact.astype(np.int64), room)
    # The largest remainders round up. The jitter keeps equal classes from doing so in name order.
    order = np.argsort(targets - exact + random.random(len(sizes)) * 1e-6)
    targets[order[(targets < room)[order]][: total - targets.sum()]] += 1
    return _hold_out(items, targets, random)


def hold_out_share(items: Items, share: float, seed: int) -> np.ndarray:
    """A mask of about `share` of the items, and of at least one where `share` is above zero."""
    total = round(share * int(items.weights.sum()))
    return hold_out_total(items, max(total, int(share > 0)), seed)


def hold_out_each(items: Items, count: int, seed: int) -> np.ndarray:
    """A mask of about `count` from each class, or of half a class that has no more than that."""
    sizes = items.class_weights
    return _hold_out(items, np.where(count < sizes, count, sizes // 2), np.random.default_rng(seed))


def hold_out_folds(items: Items, folds: int, seed: int) -> list[np.ndarray]:
    """Disjoint masks that cover all items, except groups that a class needs in order to be trained."""
    group, label, _ = items.parts
    free = ~np.isin(items.groups, group[items.class_groups[label] == 1])
    fold = np.full(len(free), -1)
    fold[free] = assign_folds(items.labels[free], items.groups[free], folds, seed)
    # Folds are balanced by a group's first label, so a class in mixed groups may have fallen into one fold.
    lowest, highest = np.full(len(items.class_weights), folds), np.full(len(items.class_weights), -1)
    np.minimum.at(lowest, items.labels, fold)
    np.maximum.at(highest, items.labels, fold)
    for stranded in np.flatnonzero((lowest == highest) & (lowest >= 0)):
        fold[items.groups == group[label == stranded][0]] = -1
    return [fold == index for index in range(folds)]


def _hold_out(items: Items, targets: np.ndarray, random: np.random.Generator) -> np.ndarray:
    if items.class_groups.sum() == len(items.labels) == items.weights.sum() and (
        np.diff(items.parts[0]).all()
    ):
        return _draw_items(items, targets, random)
    return np.isin(items.groups, _draw_groups(items, targets, random))


def _draw_items(items: Items, targets: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Where every item stands alone, the targets are met exactly, and millions take a moment."""
    order = random.permutation(len(items.labels))
    order = order[np.argsort(items.labels[order], kind="stable")]
    sizes = items.class_weights
    held = np.empty(len(order), bool)
    held[order] = np.arange(len(order)) < np.repeat(np.cumsum(sizes) - sizes + targets, sizes)
    return held


def _draw_groups(items: Items, targets: np.ndarray, random: np.random.Generator) -> list[int]:
    """Take groups in random order while they bring the classes nearer to their targets."""
    members: dict[int, list[tuple[int, int]]] = {}
    for group, label, weight in zip(*(column.tolist() for column in items.parts), strict=True):
        members.setdefault(group, []).append((label, weight))
    wanted, lacking = targets.tolist(), targets.tolist()
    groups_left = items.class_groups.tolist()
    taken: list[int] = []

    def take(group: int) -> None:
        if all(groups_left[label] > 1 for label, _ in members[group]):
            taken.append(group)
            for label, weight in members.pop(group):
                lacking[label] -= weight
                groups_left[label] -= 1

    order = random.permutation(list(members)).tolist()
    for group in order:
        if sum(abs(lacking[label] - weight) - abs(lacking[label]) for label, weight in members[group]) < 0:
            take(group)
    # A class whose groups all overshoot its target is still tested, on its smallest.
    sizes = {group: sum(weight for _, weight in members[group]) for group in order if group in members}
    half = int(items.weights.sum()) / 2
    for group in sorted(sizes, key=sizes.__getitem__):
        if sizes[group] <= half and any(lacking[label] == wanted[label] > 0 for label, _ in members[group]):
            take(group)
    return taken
