"""Fitting one pair of classes: its SVMs for many values of C, and their sigmoids."""

from typing import NamedTuple

import numpy as np

from seqgrid.errors import DataError
from seqgrid.jit import kernel
from seqgrid.models.svm import gram, smo
from seqgrid.models.svm.descent import LANES, TUNE, Dual, Neighbours, descend, link
from seqgrid.models.svm.rows import Distinct
from seqgrid.models.svm.sigmoid import fit_sigmoids

TOLERANCE = 1e-3  # libsvm's default
FOLD_TOLERANCE = 0.03  # a sigmoid needs no more
ENOUGH_HELD_OUT = 1000, 50  # rows of the pair, and of each class, after which no more folds are fitted
SPARSE_BELOW = 0.06  # the share of kernel values within reach
MOST_ROUNDS = 1000

_LANES = np.arange(LANES)
_DENSE = Neighbours(np.empty(0, np.int64), np.empty(0, np.uint32), np.empty(0, np.float32))
import collections, time

STATS = collections.defaultdict(float)


def tail_weight(rows: float, costs: np.ndarray) -> float:
    """A bound on the sum of a pair's absolute coefficients: the same for every C up to 16."""
    return rows * max(16.0, costs.max())


class Workspace(NamedTuple):
    """Large buffers that every pair uses in turn. Only the pages that are touched take memory."""

    cache: np.ndarray
    found: np.ndarray

    @classmethod
    def within(cls, memory: int, rows: int) -> "Workspace":
        rows = gram.padded(rows)
        cached = max(smo.CACHE_SCRATCH * rows, min(memory // 16, 1 << 26, (rows + smo.CACHE_SCRATCH) * rows))
        hits = min(memory // 112, 1 << 24, rows * rows) + 2 * gram.BLOCK
        return cls(gram.aligned((cached,), np.float32), np.empty((hits, 3), np.int32))


class Solution(NamedTuple):
    coef: np.ndarray  # (costs, rows): the first class's distinct rows, then the second's
    terms: np.ndarray  # (costs, 3): bias, and the sigmoid's slope and offset


@kernel()
def _products(letters: np.ndarray, factors: np.ndarray) -> np.ndarray:
    out = np.ones(len(letters))
    for row in range(len(letters)):
        for place in range(letters.shape[1]):
            out[row] *= factors[place, letters[row, place]]
    return out


class Pair:
    """Two classes' rows, shuffled and padded, with all that does not depend on gamma or C."""

    def __init__(self, distinct: Distinct, first: int, second: int, workspace: Workspace) -> None:
        members = np.concatenate([distinct.members(first), distinct.members(second)])
        self.count, self.found = len(members), workspace.found
        order = np.random.default_rng(self.count).permutation(self.count)
        self.unshuffle = np.argsort(order)
        rows = np.resize(members[order], gram.padded(self.count))
        self.letters = distinct.letters[rows]
        self.sign = np.where(rows < distinct.starts[second], 1.0, -1.0)
        self.fold_copies = distinct.copies[rows].T.astype(np.float64)
        self.fold_copies[:, self.count :] = 0
        self.copies = self.fold_copies.sum(axis=0)
        self.sides = np.array([self.sign > 0, self.sign < 0], np.float64)
        self.sizes = self.sides @ self.copies
        self.keys, self.table = gram.keys_of(self.letters), gram.table_of(self.letters)
        self.bench = smo.Bench.beside(self.table, workspace.cache)
        self.sample = gram.sample_distances(self.letters)
        self.frequencies = np.array([(self.letters == letter).mean(axis=0) for letter in range(4)]).T

    def fit(self, gamma: float, costs: np.ndarray, probability: bool) -> Solution:
        """Fit up to `LANES` values of C."""
        # The centre is the mean, in feature space, of rows whose letters are drawn independently.
        factors = self.frequencies @ np.exp(-gamma * np.subtract.outer(range(4), range(4)) ** 2)
        centre, mean = _products(self.letters, factors), (factors * self.frequencies).sum(axis=1).prod()
        rbf = gram.Rbf.within(TOLERANCE / 2, tail_weight(self.sizes.sum(), costs), gamma, mean)
        t = time.process_time()
        near = self._neighbours(rbf)
        STATS["t_near"] += time.process_time() - t
        STATS["sparse"] += len(near.starts) > 0
        used, rows = len(costs), len(self.sign)
        cost = np.zeros(LANES)
        cost[:used] = costs
        tolerance = TOLERANCE * np.minimum(1, 16 * cost)
        coef, field = gram.aligned((rows, LANES), np.float64), gram.aligned((LANES, rows), np.float64)
        dual = Dual(
            self.sign, self.copies, centre, cost, tolerance, coef, field, self._first_bias(cost), TUNE
        )

        # Each model starts from the last. A held-out row has no copies, so its margin is kept up to date.
        margins, held = [np.empty((used, 0))], [np.empty((2, 0))]
        for copies in self._folds() if probability else ():
            loose = np.maximum(tolerance, FOLD_TOLERANCE * np.minimum(1, cost))
            self._solve(dual._replace(copies=self.copies - copies, tolerance=loose), near, rbf, mean)
            out = copies > 0
            margins.append((field[:, out] - _central(dual)[:, None])[:used])
            held.append(np.array([self.sign[out], copies[out]]))
        terms = np.zeros((used, 3))
        terms[:, 0] = self._solve(dual, near, rbf, mean)[:used]
        if probability:
            sign, copies = np.concatenate(held, axis=1)
            contrast = self.copies * self.sign / (self.sizes @ self.sides)
            gaps = (field * contrast).sum(axis=1)[:used]
            slope, offset = fit_sigmoids(np.hstack(margins), sign > 0, copies, tuple(self.sizes), gaps)
            terms[:, 1], terms[:, 2] = slope, offset - slope * (terms[:, 0] + _central(dual)[:used])
        return Solution(coef[self.unshuffle, :used].T.astype(np.float32), terms)

    def _first_bias(self, cost: np.ndarray) -> np.ndarray:
        """The bias if the kernel were the identity, as it nearly is in most of a grid."""
        few, many = sorted(self.sizes)
        return np.sign(self.sizes[0] - self.sizes[1]) * (
            1 - np.minimum(cost, 2 * many / (few + many)) * few / many
        )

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

    def _neighbours(self, rbf: gram.Rbf) -> Neighbours:
        share = gram.share_within(self.sample, rbf.reach)
        if rbf.level or share > SPARSE_BELOW or share * self.count**2 / 2 > len(self.found):
            return _DENSE
        hits = gram.find_near(self.found, self.table, self.count, self.keys, rbf.reach, True)
        if hits < 0:
            return _DENSE
        return Neighbours(*link(self.found[:hits], len(self.sign), gram.decay(rbf, self.letters.shape[1])))

    def _solve(self, dual: Dual, near: Neighbours, rbf: gram.Rbf, mean: float) -> np.ndarray:
        """Bring `dual` to its optimum, and return each lane's bias."""
        t = time.process_time()
        s = descend(dual, self.table, self.keys, near, rbf, mean, self.count)
        n2 = len(self.sign) ** 2
        STATS["t_cd"] += time.process_time() - t
        STATS["passes"] += s[0] * n2
        STATS["moved"] += s[1] * n2
        changes = np.zeros(dual.coef.shape, np.float32)
        smo.balance(dual, changes)
        bias, waiting = np.zeros(LANES), dual.cost > 0
        for _ in range(MOST_ROUNDS):
            t = time.process_time()
            gram.spread(dual.field, _LANES, self.table, self.keys, changes, rbf)
            STATS["t_spread"] += time.process_time() - t
            STATS["rounds"] += n2
            before = dual.coef.copy()
            t = time.process_time()
            for lane in np.flatnonzero(waiting).tolist():
                done, bias[lane] = smo.polish(dual, lane, self.bench, self.letters, self.keys, rbf)
                waiting[lane] = not done
            STATS["t_smo"] += time.process_time() - t
            if not waiting.any():
                STATS["smo_el"] += self.bench.stats[1]
                STATS["smo_fill"] += self.bench.stats[2]
                self.bench.stats[:] = 0
                return bias
            np.subtract(dual.coef, before, out=changes, casting="same_kind")
        raise DataError(f"The SVM with gamma {rbf.gamma:g} did not converge. Try a smaller C.")


def _central(dual: Dual) -> np.ndarray:
    """The field at the centre. Margins measured from there compare between folds, whatever their biases."""
    return np.einsum("r,rl->l", dual.centre, dual.coef)
