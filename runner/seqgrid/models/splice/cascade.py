"""A cascade: ordered stages, each of which answers a row or passes it on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Verdict:
    """What one stage says of every row."""

    evidence: np.ndarray  # (rows, classes); the highest is its answer
    answers: np.ndarray  # (rows,) False where it passes


def phases(verdicts: Sequence[Verdict]) -> np.ndarray:
    """For each row, the place of the first stage that answers it, or `len(verdicts)` if all pass."""
    answers = [verdict.answers for verdict in verdicts]
    return np.argmax([*answers, np.ones_like(answers[0])], axis=0)


def greedy_order(verdicts: Sequence[Verdict], labels: np.ndarray) -> list[int]:
    """Stages in order: each time, the one most often right about what it answers of the rows still open."""
    right = [verdict.evidence.argmax(axis=1) == labels for verdict in verdicts]
    pending = np.ones(len(labels), bool)

    def precision(stage: int) -> float:
        answered = right[stage][pending & verdicts[stage].answers]
        return (answered.sum() + 1) / (len(answered) + 2)

    order: list[int] = []
    for _ in verdicts:
        order.append(max((stage for stage in range(len(verdicts)) if stage not in order), key=precision))
        pending &= ~verdicts[order[-1]].answers
    return order
