"""The `kmer-bayes` estimator."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from annotated_types import Ge, Gt, Le, Lt

from seqgrid.data.sequences import Sequences
from seqgrid.errors import DataError
from seqgrid.models.evidence import log_posterior
from seqgrid.models.protocol import Arrays, Batch, Model, Scores, Shape, Training
from seqgrid.models.sharing import places_by

LARGEST_K = 13
MOST_CLASSES = 2**16 - 1
MOST_ENTRIES = 2**32 - 1


class KmerBayes(Model):
    """Multinomial naive Bayes on k-mers, a k-mer and its reverse complement counted as one.

    A class's frequencies are mixed with those of all classes together, which get the share `smoothing`. Only
    k-mers that occur are stored; one that is new, or holds an ambiguous base, says nothing.

    >>> model = KmerBayes(k=4).fit(["ACGGTCATTGCA", "TTAGGCCCATAG"], ["x", "y"])
    >>> model.predict(["ATGACCG", "GGCCCAT"]).tolist()
    ['x', 'y']
    """

    equal_length = False
    both_strands = True
    default_grid: ClassVar[Mapping[str, Sequence[Any]]] = {"k": [6, 8, 12], "smoothing": [0.02, 0.15]}

    starts_: np.ndarray  # (4**k + 1,) the first entry of each word
    holders_: np.ndarray  # (entries,) classes
    weights_: np.ndarray  # (entries,) log odds against a class that lacks the word

    def __init__(
        self, k: Annotated[int, Ge(1), Le(LARGEST_K)] = 8, smoothing: Annotated[float, Gt(0), Lt(1)] = 0.15
    ) -> None:
        self.k = k
        self.smoothing = smoothing

    def check(self, classes: Sequence[str], width: int | None) -> None:
        if len(classes) > MOST_CLASSES:
            raise DataError(f"kmer-bayes takes at most {MOST_CLASSES:,} classes, not {len(classes):,}.")

    @classmethod
    def plan(cls, cells: Sequence[Self], shape: Shape) -> list[Batch]:
        classes, bases = len(shape.class_rows), shape.class_rows.sum() * shape.length
        batches = []
        for k, places in places_by(cell.k for cell in cells).items():
            entries = min(classes * 4**k / 2, bases)
            scoring = shape.scored_rows * shape.length * ((3e-8 if k > 9 else 6e-9) + 1.5e-10 * classes)
            seconds = (
                5e-9 * 4**k + (4e-8 if k > 9 else 1e-8) * bases + len(places) * (1e-8 * entries + scoring)
            )
            batches.append(Batch(tuple(places), seconds, int(10 * 4**k + entries * (6 + 2 * len(places)))))
        return batches

    @classmethod
    def _fit_cells(cls, cells: Sequence[Self], training: Training, pieces: Sequence[Arrays]) -> None:
        from seqgrid.models.kmer_bayes.kernels import weigh

        for k, places in places_by(cell.k for cell in cells).items():
            starts, holders, counts, class_words = _count(training, k)
            for cell in (cells[place] for place in places):
                cell.starts_, cell.holders_, cell.weights_ = starts, holders, np.empty_like(holders)
                scale = (1 / cell.smoothing - 1) * class_words.sum() / class_words.clip(1)
                weigh(starts, holders, counts, scale, cell.weights_)

    def load_arrays(self, arrays: Arrays) -> Self:
        super().load_arrays(arrays)
        # The kernel checks no index.
        starts, holders = self.starts_, self.holders_
        if not (
            (starts.dtype, holders.dtype, self.weights_.dtype) == (np.uint32, np.uint16, np.uint16)
            and 1 <= self.k <= LARGEST_K
            and starts.shape == (4**self.k + 1,)
            and holders.shape == self.weights_.shape == (starts[-1],)
            and (starts[:-1] <= starts[1:]).all()
            and holders.max(initial=0) < len(self.classes_)
        ):
            raise ValueError("the index of k-mers is inconsistent")
        return self

    def log_odds(self, rows: Sequences) -> np.ndarray:
        """(rows, classes) nats, against a class that holds none of the row's words."""
        from seqgrid.models.kmer_bayes.kernels import sum_weights

        sums = np.empty((len(rows), len(self.classes_)), np.float32)
        sum_weights(rows.codes, rows.offsets, self.k, self.starts_, self.holders_, self.weights_, sums)
        return sums

    def _score(self, rows: Sequences) -> Scores:
        return Scores(log_posterior(self.log_odds(rows), rows.lengths, self.log_prior_))


def _count(training: Training, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The index's starts, its entries' classes and counts, and how many words each class has."""
    from seqgrid.models.kmer_bayes.kernels import count_entries, count_holders

    classes, labels = len(training.classes), training.labels.astype(np.int64)
    rows = (training.rows.codes, training.rows.offsets, np.argsort(labels, kind="stable"), labels, k)
    tally = np.zeros((4**k, 2), np.uint16)
    count_holders(*rows, tally)
    sizes = tally[:, 0]
    sizes[sizes > classes // 2] = classes
    entries = int(sizes.sum(dtype=np.int64))
    if entries > MOST_ENTRIES:
        raise DataError(f"These sequences hold too many distinct {k}-mers for kmer-bayes. Use a smaller k.")
    starts = np.zeros(4**k + 1, np.uint32)
    starts[1:] = sizes
    np.cumsum(starts, out=starts)
    tally[:] = 0
    holders, counts = np.zeros(entries, np.uint16), np.zeros(entries, np.uint32)
    class_words = np.zeros(classes, np.int64)
    count_entries(*rows, starts, tally, holders, counts, class_words)
    return starts, holders, counts, class_words
