"""Turning rows to one agreed strand."""

import numpy as np

from seqgrid.jit import kernel


@kernel()
def lesser_strands(codes: np.ndarray, offsets: np.ndarray, complement: np.ndarray, out: np.ndarray) -> None:
    """Copy each row or its reverse complement, whichever sorts first."""
    for row in range(len(offsets) - 1):
        start, last = offsets[row], offsets[row + 1] - 1
        same = 0
        while start + same <= last and codes[start + same] == complement[codes[last - same]]:
            same += 1
        flip = start + same <= last and codes[start + same] > complement[codes[last - same]]
        for step in range(last + 1 - start):
            out[start + step] = complement[codes[last - step]] if flip else codes[start + step]
