"""From fitted cells to ranks and counts, a block of rows at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import numpy as np

from seqgrid.data.sequences import Sequences
from seqgrid.models.combine import LOG_FLOOR, Combiner, Rule
from seqgrid.models.protocol import Arrays, Model, Scores
from seqgrid.results.counts import MISS, class_measures
from seqgrid.store.manifest import MOST_RANKS

KEPT_CLASSES = 32  # scores kept for each row of a chosen cell, best first
BLOCK_ROWS = 1 << 15
BLOCK_SCORES = 1 << 24
BLOCK_BASES = 1 << 25


@dataclass(frozen=True, eq=False)
class Subset:
    """The training, validation or test side of a trial."""

    rows: Sequences
    source: np.ndarray | None  # (rows,) ascending places in `sequences`; None where rows are whole sequences
    sequences: np.ndarray  # (sequences,) places in the data set
    labels: np.ndarray  # (sequences,) class numbers
    groups: np.ndarray  # (sequences,)

    @cached_property
    def row_source(self) -> np.ndarray:
        return np.arange(len(self.rows)) if self.source is None else self.source


class Tally:
    """Ranks of the true class, gathered over blocks of one cell's score matrix."""

    def __init__(self, cell: Model, columns: np.ndarray, keep_scores: bool) -> None:
        self.order = cell.tie_order()
        self.columns = columns[self.order]  # the class number of each column, in tie order
        self.keep_scores = keep_scores
        self.blocks: list[Arrays] = []
        self.loss = 0.0

    def add(self, scores: Scores, labels: np.ndarray, scored: np.ndarray | bool = True) -> None:
        """Take (rows, classes) scores. Rows not `scored`, and those of a class never seen, are misses."""
        matrix = scores.log_proba[:, self.order]
        if np.isnan(matrix.max(initial=0)):
            raise ValueError("The model gave scores that are not numbers.")
        place = np.full(max(labels.max(initial=0), self.columns.max()) + 1, -1)
        place[self.columns] = np.arange(len(self.columns))
        column = place[labels]
        known = (column >= 0) & scored
        true = matrix[np.arange(len(matrix)), column][:, None]
        earlier = np.arange(matrix.shape[1]) < column[:, None]
        rank = ((matrix > true) | ((matrix == true) & earlier)).sum(axis=1)
        self.loss -= float(np.maximum(true[known], LOG_FLOOR).sum(dtype=np.float64))
        self.loss += np.count_nonzero(~known) * math.log(len(self.columns))  # as for a blind guess
        block = {
            "label": labels,
            "rank": np.where(known, rank, MISS).astype(np.uint16),
            "call": np.where(scored, self.columns[matrix.argmax(axis=1)], -1).astype(np.int32),
        }
        if self.keep_scores:
            # Most cells are not chosen, so sorting waits unless it saves memory.
            block |= self.best_first(matrix) if matrix.shape[1] > KEPT_CLASSES else {"unsorted": matrix}
            if scores.phase is not None:
                block["phase"] = scores.phase
        self.blocks.append(block)

    def best_first(self, matrix: np.ndarray) -> Arrays:
        best = np.argsort(-matrix, axis=1, kind="stable")[:, :KEPT_CLASSES]
        return {
            "classes": self.columns[best].astype(np.uint16),
            "log_proba": np.take_along_axis(matrix, best, axis=1).astype(np.float32),
        }

    @cached_property
    def arrays(self) -> Arrays:
        blocks, self.blocks = self.blocks, []
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}

    def summary(self) -> dict[str, Any]:
        rank, labels = self.arrays["rank"], self.arrays["label"]
        _, recall, f1 = class_measures(labels, self.arrays["call"])
        return {
            "total": len(rank),
            "ranks": np.bincount(rank[rank < MOST_RANKS]).tolist(),
            "balanced_accuracy": float(recall.mean()) if len(rank) else 0.0,
            "macro_f1": float(f1.mean()) if len(rank) else 0.0,
            "log_loss": float(self.loss) / max(1, len(rank)),
        }


def score(
    cells: Sequence[Model], columns: np.ndarray, subset: Subset, keep_scores: bool = False
) -> list[dict[str, Tally]]:
    """For each of `cells`, fitted together: a tally of its `rows`, and for fragments one for each rule.

    `columns` holds the class number of each of the cells' classes.
    """
    rules: tuple[Rule, ...] = () if subset.source is None else get_args(Rule)
    tallies = [{name: Tally(cell, columns, keep_scores) for name in ("rows", *rules)} for cell in cells]
    source = subset.row_source
    first_row = np.searchsorted(source, np.arange(len(subset.sequences) + 1))
    mean_length = max(1, len(subset.rows.codes) // max(1, len(subset.rows)))
    size = max(
        1, min(BLOCK_ROWS, max(256, BLOCK_SCORES // (len(cells) * len(columns))), BLOCK_BASES // mean_length)
    )
    for first, last in _whole_sequences(first_row, size):
        combiners = [
            {rule: Combiner(rule, last - first, cell.log_prior_, cell.tie_order()) for rule in rules}
            for cell in cells
        ]
        # One long sequence may fill many blocks; sequences with no fragment still make an empty one.
        for start in range(first_row[first], max(first_row[last], first_row[first] + 1), size):
            stop = min(start + size, first_row[last])
            blocks = type(cells[0]).score_cells(cells, subset.rows.block(start, stop))
            for scores, tally, by_rule in zip(blocks, tallies, combiners, strict=True):
                tally["rows"].add(scores, subset.labels[source[start:stop]])
                for combiner in by_rule.values():
                    combiner.add(scores.log_proba, source[start:stop] - first)
        scored = np.diff(first_row[first : last + 1]) > 0
        for tally, by_rule in zip(tallies, combiners, strict=True):
            for rule, combiner in by_rule.items():
                tally[rule].add(Scores(combiner.log_proba()), subset.labels[first:last], scored)
    return tallies


def _whole_sequences(first_row: np.ndarray, size: int) -> Iterator[tuple[int, int]]:
    """Ranges of sequences with at most `size` rows, or of one sequence that has more."""
    first = 0
    while first < len(first_row) - 1:
        last = max(first + 1, int(np.searchsorted(first_row, first_row[first] + size, side="right")) - 1)
        yield first, last
        first = last


def sequence_arrays(tallies: dict[str, Tally], subset: Subset) -> Arrays:
    """What every cell stores for each sequence: its group, its rows, their top-1 hits, and its ranks."""
    count = len(subset.sequences)
    hits = subset.row_source[tallies["rows"].arrays["rank"] == 0]
    ranked = ["rows"] if subset.source is None else get_args(Rule)
    return {
        "sequence": subset.sequences.astype(np.int32),
        "group": subset.groups.astype(np.int32),
        "rows": np.bincount(subset.row_source, minlength=count).astype(np.int32),
        "hits": np.bincount(hits, minlength=count).astype(np.int32),
    } | {f"rank.{name}": tallies[name].arrays["rank"] for name in ranked}


def score_arrays(tallies: dict[str, Tally], subset: Subset) -> Arrays:
    """What a chosen cell also stores: the scores of each row and each sequence."""
    arrays: Arrays = {}
    for name, tally in tallies.items():
        parts = dict(tally.arrays)
        if "unsorted" in parts:
            parts.update(tally.best_first(parts.pop("unsorted")))
        arrays |= {f"{name}.{part}": array for part, array in parts.items()}
    return arrays | {
        "rows.sequence": subset.sequences[subset.row_source].astype(np.int32),
        "rows.group": subset.groups[subset.row_source].astype(np.int32),
    }
