"""The largest training data that seqgrid takes. `predict` and `scan` have no such limits."""

from collections.abc import Sequence

import numpy as np

from seqgrid.errors import DataError

MAX_LENGTH = 50_000_000  # letters a sequence: above any bacterial, archaeal or fungal chromosome
MAX_CLASSES = 50_000


def too_long(record: str) -> DataError:
    return DataError(
        f"{record} is longer than {MAX_LENGTH:,} letters, the limit for labelled data. Cut it into pieces."
    )


def check_lengths(lengths: np.ndarray, ids: Sequence[str], file: str) -> None:
    if lengths.max(initial=0) > MAX_LENGTH:
        raise too_long(f"{file}: the sequence {ids[int(lengths.argmax())]!r}")


def check_classes(labels: Sequence[str], label: str) -> None:
    count = len(set(labels))
    if count > MAX_CLASSES:
        raise DataError(
            f"The label {label!r} gives {count:,} classes, and the limit is {MAX_CLASSES:,}. "
            "Check that it is not an id, or choose a higher rank."
        )
