"""Which methods solve a pair of classes at one gamma. SMO always comes last, and tests for the optimum."""

from typing import TYPE_CHECKING

import numpy as np

from seqgrid.errors import DataError
from seqgrid.models.svm import gradient, gram, smo, transform
from seqgrid.models.svm.blocks import Problem
from seqgrid.models.svm.bounds import LANES
from seqgrid.models.svm.relax import relax

if TYPE_CHECKING:
    from seqgrid.models.svm.pair import Pair

FOLD_TOLERANCE = 0.15  # of the margins' standard deviation; a sigmoid needs no more
UNCROWDED = 0.5  # the sum of a row's kernel values, below which near neighbours give a good step
WORTH_A_SWEEP = 0.25  # the share of rows that such a step moves; SMO is faster for fewer
MOST_ROUNDS = 1000


class Solver:
    """The solutions of one pair at one gamma, for up to `LANES` ascending values of C."""

    def __init__(self, pair: "Pair", gamma: float, costs: np.ndarray) -> None:
        self.pair, self.costs = pair, costs
        self.rbf = gram.Rbf.of(gamma, 2 * pair.sizes.min() * costs[-1], pair.sample)
        self.crowding = pair.count * gram.mean_value(gamma, pair.sample)
        coef, residual = gram.aligned((2, len(costs), len(pair.sign)), np.float64)
        residual[:] = pair.sign
        tolerance, bias = np.zeros((2, len(costs)))
        self.path = smo.Path(
            costs, tolerance, coef, residual, bias, np.zeros(len(costs), int), np.empty(len(pair.sign))
        )
        self.transform: transform.Transform | None = None
        if pair.count**2 > transform.COST and transform.suits(pair.codes, self.rbf, costs[-1]):
            self.transform = transform.Transform.of(self.rbf)

    def field_at(self, kernel: np.ndarray) -> np.ndarray:
        return self.path.coef @ kernel

    def solve_loosely(self, copies: np.ndarray, least: np.ndarray) -> None:
        """Solve from nothing, until the tolerance is small beside the spread of the margins."""
        self.path.coef[:], self.path.residual[:] = 0, self.pair.sign
        tolerance = np.maximum(least, FOLD_TOLERANCE / 3 * np.minimum(1, self.costs))
        self.solve(copies, tolerance)
        while True:
            needed = np.maximum(
                least, FOLD_TOLERANCE * (self.pair.sign - self.path.residual)[:, :4096].std(axis=1)
            )
            if (tolerance <= needed).all():
                return
            tolerance = np.minimum(tolerance, np.maximum(least, 0.7 * needed))
            self._finish(copies * self.pair.sign, tolerance)

    def solve(self, copies: np.ndarray, tolerance: np.ndarray) -> None:
        """Bring each lane to its optimum, from coefficients that are within the bounds of `copies`."""
        signed = copies * self.pair.sign
        if self.crowding < UNCROWDED:
            self._relax(signed, tolerance)
        self._finish(signed, tolerance)

    def _relax(self, signed: np.ndarray, tolerance: np.ndarray) -> None:
        pair, path, rbf = self.pair, self.path, self.rbf
        near = pair.neighbours(rbf.reach)
        decay = gram.decay(rbf.gamma, min(near.reach, rbf.reach))
        lanes = np.minimum(np.arange(LANES), len(self.costs) - 1)
        model = (
            signed,
            self.costs[lanes],
            0.7 * tolerance[lanes],
            near,
            decay,
            gram.aligned((4, len(signed) * LANES), np.float64),
        )
        if near.reach >= rbf.reach:
            relax(path.coef, path.residual, *model)
            return
        # The neighbours alone give a good step, and one sweep then gives its true effect.
        for _ in range(4):
            coef, residual = path.coef.copy(), path.residual.copy()
            relax(coef, residual, *model)
            changes = coef - path.coef
            sizes = abs(changes)
            if gram.reach_for(rbf.gamma, sizes.sum(axis=1).max()) <= near.reach:
                path.coef[:], path.residual[:] = coef, residual
                return
            if (sizes > tolerance[:, None] / 2).any(axis=0).mean() < WORTH_A_SWEEP:
                return
            path.coef[:] = coef
            self._settle_all(changes)

    def _finish(self, signed: np.ndarray, tolerance: np.ndarray) -> None:
        pair, path = self.pair, self.path
        path.tolerance[:], path.stage[:] = tolerance, smo.WAITING
        problem = Problem(pair.sign, signed, pair.codes, pair.keys, pair.columns, self.rbf, self.crowding)
        gliding = self.transform if gradient.pays(pair.count, self.crowding) else None
        for _ in range(MOST_ROUNDS):
            lane = smo.advance(path, problem, pair.bench, gliding is not None)
            if lane < 0:
                return
            if path.stage[lane] == smo.OWING:
                self._settle(path.residual[lane], path.owed)
            elif gliding:
                scratch = np.empty((2, len(signed))), np.empty((2, len(signed)), np.float32)
                limits = signed * self.costs[lane]
                gradient.glide(
                    path.coef[lane],
                    path.residual[lane],
                    limits,
                    tolerance[lane],
                    pair.words,
                    gliding,
                    *scratch,
                )
        raise DataError(f"The SVM with gamma {self.rbf.gamma:g} did not converge. Try a smaller C.")

    def _settle(self, residual: np.ndarray, changes: np.ndarray) -> None:
        """Add the effect of changed coefficients to a lane's residuals."""
        pair, rows = self.pair, changes.nonzero()[0]
        if self.transform and len(rows) * len(changes) > transform.COST:
            weights = np.negative(changes, dtype=np.float32)
            transform.apply(residual, np.empty_like(weights), pair.words, pair.words, weights, self.transform)
        else:
            gram.spread(residual, pair.columns, pair.keys, rows, -changes[rows].astype(np.float32), self.rbf)

    def _settle_all(self, changes: np.ndarray) -> None:
        pair, residuals = self.pair, self.path.residual
        if self.transform or len(changes) == 1:
            for residual, own in zip(residuals, changes, strict=True):
                self._settle(residual, own)
            return
        weights = np.zeros((changes.shape[1], LANES), np.float32)
        weights[:, : len(changes)] = -changes.T
        targets = np.minimum(np.arange(-(-len(changes) // 4) * 4), len(changes) - 1)
        gram.spread_many(residuals, targets, pair.columns, pair.keys, weights, self.rbf, gram.new_block())
