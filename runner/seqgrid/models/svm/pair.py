"""Fitting one pair of classes: its SVMs for many values of C, and their sigmoids."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from seqgrid.models.svm import gram, transform
from seqgrid.models.svm.blocks import Bench
from seqgrid.models.svm.relax import Near
from seqgrid.models.svm.rows import Distinct
from seqgrid.models.svm.sigmoid import fit_sigmoids
from seqgrid.models.svm.solver import Solver

TOLERANCE = 1e-3  # libsvm's default
ENOUGH_HELD_OUT = 1000, 50  # rows of the pair, and of each class, after which no more folds are fitted
MOST_NEIGHBOURS = 128  # of an average row
NEAR_SHARE = 0.004  # of all rows, that count as a row's neighbours


class Solution(NamedTuple):
    coef: np.ndarray  # (costs, rows): the first class's distinct rows, then the second's
    terms: np.ndarray  # (costs, 3): bias, and the sigmoid's slope and offset


@gram.lean
def _multiply(out: np.ndarray, codes: np.ndarray, factors: np.ndarray) -> None:
    for place in range(codes.shape[1]):
        for row in range(len(codes)):
            out[row] = max(out[row] * factors[place, codes[row, place]], 1e-100)


class Pair:
    """Two classes' rows, shuffled and padded, with all that does not depend on gamma or C."""

    def __init__(self, distinct: Distinct, first: int, second: int) -> None:
        members = np.concatenate([distinct.members(first), distinct.members(second)])
        self.count = len(members)
        order = np.random.default_rng(self.count).permutation(self.count)
        self.unshuffle = np.argsort(order)
        rows = np.resize(members[order], gram.padded(self.count))
        self.codes = distinct.codes[rows]
        self.sign = np.where(rows < distinct.starts[second], 1.0, -1.0)
        self.fold_copies = distinct.copies[rows].T.astype(np.float64)
        self.fold_copies[:, self.count :] = 0
        self.copies = self.fold_copies.sum(axis=0)
        self.sides = np.array([self.sign > 0, self.sign < 0], np.float64)
        self.sizes = self.sides @ self.copies
        self.keys, self.columns = gram.keys_of(self.codes), gram.Columns.of(self.codes)
        self.bench = Bench.room_for(*self.codes.shape)
        self.sample = gram.sample_distances(self.codes)
        # Where sweeps go through the transform, they cost less than many neighbours would.
        most = MOST_NEIGHBOURS / (8 if self.codes.shape[1] == gram.RUN else 1)
        share = min(NEAR_SHARE, most / self.count)
        self.near_reach = min(254, int(np.searchsorted(self.sample.cumsum(), share)))
        self.near: Near | None = None

    def fit(self, gamma: float, costs: np.ndarray, probability: bool) -> Solution:
        """Fit up to `LANES` ascending values of C."""
        solver = Solver(self, gamma, costs)
        tolerance = TOLERANCE * np.minimum(1, 16 * costs)
        terms = np.zeros((len(costs), 3))
        if probability:
            centre = self._centre(gamma)
            margins, held = [np.empty((len(costs), 0))], [np.empty((2, 0))]
            for copies in self._folds:
                solver.solve_loosely(self.copies - copies, tolerance)
                # A held-out row has no copies, so its residual was kept up to date.
                out = np.flatnonzero(copies)
                margins.append(
                    self.sign[out] - solver.path.residual[:, out] - solver.field_at(centre)[:, None]
                )
                held.append(np.array([self.sign[out], copies[out]]))
        solver.solve(self.copies, tolerance)
        terms[:, 0] = solver.path.bias
        if probability:
            sign, copies = np.concatenate(held, axis=1)
            gaps = 2 - solver.path.residual @ (self.copies * self.sign / (self.sizes @ self.sides))
            slope, offset = fit_sigmoids(np.hstack(margins), sign > 0, copies, tuple(self.sizes), gaps)
            terms[:, 1], terms[:, 2] = slope, offset - slope * (terms[:, 0] + solver.field_at(centre))
        return Solution(solver.path.coef.astype(np.float32).take(self.unshuffle, axis=1), terms)

    def _centre(self, gamma: float) -> np.ndarray:
        """The mean kernel between each row and rows whose codes are drawn independently.

        Margins measured from there compare between folds, whatever their biases.
        """
        centre = np.ones(len(self.codes))
        _multiply(centre, self.codes, self._frequencies @ np.exp(-gamma * gram.CODE_DISTANCES))
        return centre

    @cached_property
    def _frequencies(self) -> np.ndarray:
        width = self.codes.shape[1]
        counts = np.bincount((self.codes + 16 * np.arange(width)).ravel(), minlength=16 * width)
        return counts.reshape(-1, 16) / len(self.codes)

    @cached_property
    def _folds(self) -> list[np.ndarray]:
        """The copies of each row to hold out, for each fold that is worth fitting."""
        chosen, total = [], np.zeros(2)
        for copies in self.fold_copies:
            held = self.sides @ copies
            if held.any() and (held < self.sizes).all():
                chosen.append(copies)
                total += held
            if total.sum() >= ENOUGH_HELD_OUT[0] and total.min() >= ENOUGH_HELD_OUT[1]:
                break
        return chosen

    @cached_property
    def words(self) -> transform.Words:
        return transform.Words.of(self.codes)

    def neighbours(self, reach: int) -> Near:
        """Those within `reach`, or within less if they are too many."""
        reach = min(reach, self.near_reach)
        while self.near is None or self.near.reach < reach:
            found = np.empty((min(MOST_NEIGHBOURS, self.count) * self.count + 2 * gram.BLOCK, 3), np.int32)
            hits = gram.find_near(found, self.columns, self.count, self.keys, reach, True)
            if hits < 0:  # never at distance 0, since the rows of a class are distinct
                reach = self.near_reach = reach // 2
            else:
                self.near = Near.of(found[:hits], len(self.sign), reach)
        return self.near
