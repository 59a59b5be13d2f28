"""The paper's rules about letters near the junction, as data.

Offsets count from the junction: -1 is the last letter before it, and 0 the first after it.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from seqgrid.data import alphabet


@dataclass(frozen=True)
class Pattern:
    """From `least` to `most` of `words` lie between the offsets `start` and `stop`."""

    words: tuple[str, ...]
    start: int
    stop: int
    least: int = 1
    most: float = np.inf

    def matches(self, windows: np.ndarray, junction: int) -> np.ndarray:
        stretch = windows[:, junction + self.start : junction + self.stop]
        words = np.lib.stride_tricks.sliding_window_view(stretch, len(self.words[0]), axis=1)
        found = sum((words == alphabet.encode(word)).all(axis=2).sum(axis=1) for word in self.words)
        return np.asarray((found >= self.least) & (found <= self.most))


@dataclass(frozen=True)
class Rule:
    """What a stage does with a row that has `pattern`, where it is deciding between `role` and `rival`.

    - veto: pass, instead of answering `role`.
    - admit: answer `role`, if that leads, although the margin is under `share` of the threshold `limit`.
    - force: answer `role`, whichever leads.
    """

    name: str
    stage: Literal["edit", "pairs"]
    effect: Literal["veto", "admit", "force"]
    pattern: Pattern
    role: str
    rival: str | None = None  # None is any
    limit: str = "t2"
    share: float = 1.0


_CODONS = ("TGG", "GGG", "GGA", "TTA", "CAG", "AGG", "GGT")
RULES = (
    Rule("codon", "edit", "veto", Pattern(_CODONS, -3, 1), "neither"),
    Rule(
        "pyrimidine", "pairs", "admit", Pattern(("C", "T"), -16, -4, least=7), "acceptor", "donor", share=0.5
    ),
    Rule("C-rich", "pairs", "admit", Pattern(("C",), -16, -4, least=5), "acceptor", "neither", share=0.5),
    Rule("C-poor", "pairs", "admit", Pattern(("C",), -16, -4, least=0, most=2), "neither", "acceptor", "t3"),
    Rule("stop", "pairs", "force", Pattern(("TAA", "TAG"), 0, 3), "acceptor"),
)
BEFORE = max(-rule.pattern.start for rule in RULES)
AFTER = max(rule.pattern.stop for rule in RULES)
