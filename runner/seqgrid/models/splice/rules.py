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

    def fits(self, junction: int, width: int) -> bool:
        return junction + self.start >= 0 and junction + self.stop <= width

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
    - bar: rank `role` last. It is checked on its stage, and then binds every stage.
    """

    name: str
    stage: Literal["edit", "pairs"]
    effect: Literal["veto", "admit", "force", "bar"]
    pattern: Pattern
    role: str
    rival: str | None = None  # None is any
    limit: str = "t2"
    share: float = 1.0
    printed: bool = True  # in the paper


_CODONS = Pattern(("TGG", "GGG", "GGA", "TTA", "CAG", "AGG", "GGT"), -3, 1)
_TRACT = (-16, -4)
RULES = (
    Rule("codon", "edit", "veto", _CODONS, "neither"),
    # The codons stand for a site's consensus, but let through donors and acceptors with a rarer one.
    Rule("GT", "edit", "veto", Pattern(("GT",), 0, 2), "neither", printed=False),
    Rule("AG", "edit", "veto", Pattern(("AG",), -2, 0), "neither", printed=False),
    Rule("pyrimidine", "pairs", "admit", Pattern(("C", "T"), *_TRACT, 7), "acceptor", "donor", share=0.5),
    Rule("C-rich", "pairs", "admit", Pattern(("C",), *_TRACT, 5), "acceptor", "neither", share=0.5),
    Rule("C-poor", "pairs", "admit", Pattern(("C",), *_TRACT, 0, 2), "neither", "acceptor", limit="t3"),
    Rule("stop", "pairs", "force", Pattern(("TAA", "TAG"), 0, 3), "acceptor"),
    # The paper's only rule that overrules an SVM is false. These two take its place.
    Rule("no GT", "pairs", "bar", Pattern(("GT", "GC"), 0, 2, 0, 0), "donor", printed=False),
    Rule("no AG", "pairs", "bar", Pattern(("AG",), -2, 0, 0, 0), "acceptor", printed=False),
)
BEFORE = max(-rule.pattern.start for rule in RULES)
AFTER = max(rule.pattern.stop for rule in RULES)
