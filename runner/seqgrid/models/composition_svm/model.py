"""The `composition-svm` estimator."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Self

import numpy as np
from annotated_types import Ge, Gt
from scipy.optimize import minimize

from seqgrid.data.folds import assign_folds
from seqgrid.data.sequences import Sequences
from seqgrid.models.composition_svm import solver
from seqgrid.models.composition_svm.features import CODONS, TETRAMERS, describe, describe_training, whitening
from seqgrid.models.evidence import normalised, tempered
from seqgrid.models.markov.chains import Chains
from seqgrid.models.protocol import Arrays, Batch, Model, Scores, Shape, Training
from seqgrid.models.sharing import places_by

FOLDS = 5
LETTERS = 6
# The weights of the margins, the Markov odds and the prior: for the chains alone, and where fitting starts.
CHAINS_ALONE = np.array([0.0, 1.0, 1.0])
USUAL_BLEND = np.array([5.0, 0.3, 1.0])
# Below this share of the usual length the SVM adds next to nothing, at 30 times the cost of the chains.
SHORT = 0.3


class CompositionSvm(Model):
    """A least-squares RBF SVM on codon usage, 4-mers and the odds of each class's periodic Markov chain.

    Its margins are blended with those odds, by weights fitted on held-out groups. On rows much shorter than
    it was trained on, the chains answer alone. `landmarks` is how many training rows carry a weight: by
    default all of up to 5,000, and a random share of more. No word spans an ambiguous base.

    >>> genes = ["GCCGGCGCGGCC" * 5, "GGCGCCGCGCCG" * 5, "ATTAAATATTTA" * 5, "AATATTTTAAAT" * 5]
    >>> CompositionSvm().fit(genes, ["high", "high", "low", "low"]).predict(["TTTATATTAA" * 6]).tolist()
    ['low']
    """

    equal_length = False
    both_strands = True

    table_: np.ndarray  # of the Markov chains
    whitening_: np.ndarray  # (features, features)
    landmarks_: np.ndarray  # (landmarks, features) whitened
    weights_: np.ndarray  # (landmarks, classes)
    blend_: np.ndarray  # (3,)
    usual_length_: float

    def __init__(
        self,
        C: Annotated[float, Gt(0)] = 10.0,
        gamma: Annotated[float, Gt(0)] = 1.0,
        landmarks: Annotated[int, Ge(2)] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.landmarks = landmarks
        self.random_state = random_state

    @classmethod
    def plan(cls, cells: Sequence[Self], shape: Shape) -> list[Batch]:
        classes, rows = len(shape.class_rows), int(shape.class_rows.sum())
        features, entries = CODONS + TETRAMERS + classes, 3 * classes * 4**LETTERS
        seconds = 3e-7 * entries + (rows + shape.scored_rows) * shape.length * (3e-8 + 3e-10 * classes)
        largest = 0
        for (_, wanted), places in places_by((cell.gamma, cell.landmarks) for cell in cells).items():
            count = solver.landmark_count(rows, wanted)
            largest = max(largest, (2 if count == rows else 5) * count**2 + 4 * solver.BLOCK * count)
            each = count**3 / 2 + 2 * shape.scored_rows * count * (features + classes + 100)
            seconds += 3e-11 * ((count < rows) * rows * count * (count + 2 * features) + len(places) * each)
        memory = max(48 * entries, 8 * largest + 7 * entries) + 24 * rows * features
        return [Batch(tuple(range(len(cells))), seconds, memory)]

    @classmethod
    def _fit_cells(cls, cells: Sequence[Self], training: Training, pieces: Sequence[Arrays]) -> None:
        for seed, places in places_by(cell.random_state or 0 for cell in cells).items():
            cls._fit_on_shared_features([cells[place] for place in places], training, seed)

    @staticmethod
    def _fit_on_shared_features(cells: Sequence["CompositionSvm"], training: Training, seed: int) -> None:
        labels, lengths = training.labels, training.rows.lengths
        folds = assign_folds(labels, training.groups, FOLDS, seed)
        chains, described = describe_training(training, folds, LETTERS)
        matrix = whitening(described.features, labels).astype(np.float32)
        points = described.features @ matrix.astype(float)
        held = (folds == 0) & np.isin(labels, labels[folds != 0])
        odds = tempered(described.log_odds[held], lengths[held])
        shuffled = np.random.default_rng(seed).permutation(len(labels))
        for (gamma, wanted), places in places_by((cell.gamma, cell.landmarks) for cell in cells).items():
            chosen = np.sort(shuffled[: solver.landmark_count(len(labels), wanted)])
            fits = solver.solve(points, labels, held, chosen, gamma, [cells[place].C for place in places])
            landmarks = points[chosen]
            for cell, (weights, margins) in zip((cells[place] for place in places), fits, strict=True):
                cell.table_, cell.whitening_ = chains.table, matrix
                cell.landmarks_, cell.weights_ = landmarks, weights
                cell.blend_ = _fit_blend([margins, odds, cell.log_prior_], labels[held])
                cell.usual_length_ = max(1.0, float(np.median(lengths)))

    def load_arrays(self, arrays: Arrays) -> Self:
        super().load_arrays(arrays)
        self.table_ = Chains.stored(self.table_, LETTERS, 3, len(self.classes_)).table
        return self

    @classmethod
    def _score_cells(cls, cells: Sequence[Self], rows: Sequences) -> Iterator[Scores]:
        table = None
        for cell in cells:
            if cell.table_ is not table:
                table = cell.table_
                chains = Chains(table, LETTERS, 3, len(cell.classes_))
                share = rows.lengths.clip(1) / cell.usual_length_
                trust = np.log2(4 * share).clip(0, 1) * (share >= SHORT)  # whole from half the usual length
                long = trust > 0
                odds = np.empty((len(rows), chains.classes), np.float32)
                odds[~long] = chains.log_odds(rows.take(~long) if long.any() else rows)
                described = describe(rows.take(long), chains)
                odds[long] = described.log_odds
                odds = tempered(odds, rows.lengths)
                points = described.features @ cell.whitening_.astype(float)
            blend = CHAINS_ALONE + trust[:, None] * (cell.blend_ - CHAINS_ALONE)
            scores = blend[:, 1:2] * odds + blend[:, 2:] * cell.log_prior_
            scores[long] += blend[long, :1] * solver.margins(
                points, cell.landmarks_, cell.gamma, cell.weights_
            )
            yield Scores(normalised(scores.astype(np.float32)))


def _fit_blend(terms: list[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """The weights of `terms` that make `labels` likeliest. Few rows leave them near `USUAL_BLEND`."""
    rows = np.arange(len(labels))

    def loss(blend: np.ndarray) -> tuple[float, np.ndarray]:
        log_proba = normalised(blend[0] * terms[0] + blend[1] * terms[1] + blend[2] * terms[2])
        errors = np.exp(log_proba)
        errors[rows, labels] -= 1
        away = (blend - USUAL_BLEND) / USUAL_BLEND
        slope = np.array([(errors * term).sum() for term in terms]) + 2 * away / USUAL_BLEND
        return away @ away - log_proba[rows, labels].sum(), slope

    return minimize(loss, USUAL_BLEND, jac=True, bounds=[(0, None)] * len(terms)).x
