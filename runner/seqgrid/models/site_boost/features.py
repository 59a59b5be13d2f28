"""What site-boost measures in a window. Offsets count from the junction, and are cut to fit the window.

The stretches are the same on both sides, or suit either kind of site, so nothing here depends on which
side is the intron or on the organism: the chains learn that.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from seqgrid.models.site_boost.chains import STOPS, Chain, CodingChain
from seqgrid.models.site_boost.word_kernels import UNKNOWN, count_pairs, make_words

_REGION_EDGES = (-150, -80, -40, -20, -4, 6, 20, 40, 80, 150)
_LETTERS = (-6, 7)
_POSITIONAL = ((-3, 6, 1), (-3, 6, 2), (-3, 6, 3), (-20, 3, 1), (-20, 3, 2), (-20, 3, 3), (-40, 40, 1))
_HEXAMERS = ((-120, -4), (-40, -4), (6, 40), (6, 120))
_CODING = ((-120, 0), (-50, 0), (0, 50), (0, 120))
_REACH = 150  # of the search for stop codons and AGs
_AG = 2


class Features:
    """Every method returns (features, rows) float32."""

    def __init__(self, width: int, junction: int) -> None:
        self.width, self.junction = width, junction
        self.regions = list(pairwise(sorted({0, width, *map(self._place, _REGION_EDGES)})))
        chains: list[Chain | CodingChain] = [
            *(Chain(self._place(start), self._place(stop), k, True) for start, stop, k in _POSITIONAL),
            *(Chain(start, stop, 4) for start, stop in self.regions),
            *(Chain(self._place(start), self._place(stop), 6) for start, stop in _HEXAMERS),
            *(CodingChain(self._place(start), self._place(stop)) for start, stop in _CODING),
            Chain(0, width, 6),
        ]
        self.chains = [chain for chain in dict.fromkeys(chains) if chain.start < chain.stop]

    def _place(self, offset: int) -> int:
        return min(max(self.junction + offset, 0), self.width)

    def learn(self, words: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
        """A table for each chain."""
        members = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float64)
        return [chain.learn(words, members) for chain in self.chains]

    def learned(self, words: np.ndarray, tables: Sequence[np.ndarray]) -> np.ndarray:
        return np.vstack(
            [chain.apply(words, table) for chain, table in zip(self.chains, tables, strict=True)]
        )

    def counted(self, words: np.ndarray) -> np.ndarray:
        """Letters at the junction, the composition of each region, and distances to AGs and stop codons."""
        near = words[self._place(_LETTERS[0]) : self._place(_LETTERS[1]), None]
        letters = np.where(near & 1 << UNKNOWN, np.float32(0.25), near & 3 == np.arange(4)[:, None])
        parts = [letters.reshape(-1, words.shape[1])]
        parts += [_composition(words[start:stop]) for start, stop in self.regions]
        # Both searches run away from the junction, and skip the words that touch an intron's end.
        for side in (
            words[self._place(-_REACH) : self._place(-2)][::-1],
            words[self._place(2) : self._place(_REACH)],
        ):
            codons = side & (63 | 7 << UNKNOWN)
            stops = (codons == STOPS[0]) | (codons == STOPS[1]) | (codons == STOPS[2])
            parts.append(np.sort([_distance(stops[frame::3]) for frame in range(3)], axis=0))
            parts.append(_distance(side & (15 | 3 << UNKNOWN) == _AG)[None])
        return np.vstack(parts, dtype=np.float32)


def words_of(windows: np.ndarray) -> np.ndarray:
    """(positions, rows) words from (rows, positions) codes."""
    return make_words(windows.T.copy())


def _composition(words: np.ndarray) -> np.ndarray:
    """The shares of the 16 pairs, the four letters, pyrimidines and G + C."""
    pairs = count_pairs(words) + np.float32(1 / 16)
    pairs /= pairs.sum(axis=0)
    a, c, g, t = pairs[:4] + pairs[4:8] + pairs[8:12] + pairs[12:]
    return np.vstack([pairs, a, c, g, t, c + t, c + g])


def _distance(found: np.ndarray) -> np.ndarray:
    """For each column, the rows before its first True. There are at most 255 rows."""
    remaining = np.arange(len(found), 0, -1, dtype=np.uint8)[:, None]
    return len(found) - (found * remaining).max(axis=0, initial=0)
