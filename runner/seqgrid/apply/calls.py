"""Calls on a batch of reads, and their lines of TSV."""

from dataclasses import dataclass

import numpy as np

from seqgrid.errors import UsageError
from seqgrid.results.text import spreadsheet_safe

STEPS = 10_000  # of confidence, between 0 and 1
REASONS = ("", "short", "long", "ambiguous", "foreign", "unsure")

# The first bytes of ids that surely need neither quotes nor an apostrophe.
_PLAIN_START = np.array([byte < 128 and chr(byte).isalnum() for byte in range(256)])


@dataclass(frozen=True)
class Options:
    top: int = 3
    min_confidence: float = 0.0
    keep_foreign: bool = False

    def __post_init__(self) -> None:
        if self.top < 1:
            raise UsageError(f"The number of classes to list must be 1 or more, not {self.top}.")
        if not 0 <= self.min_confidence <= 1:
            raise UsageError(f"The least confidence must be from 0 to 1, not {self.min_confidence:g}.")


@dataclass(frozen=True, eq=False)
class Calls:
    classes: np.ndarray  # (reads, top) best first; -1 where a read has no call
    confidence: np.ndarray  # (reads, top) in `STEPS`
    reasons: np.ndarray  # (reads,) places in `REASONS`

    def reject(self, reads: np.ndarray, reason: str) -> None:
        """The first reason given for a read stays."""
        self.reasons[reads & (self.reasons == 0)] = REASONS.index(reason)


def columns(top: int) -> list[str]:
    ranks = ["", *map(str, range(2, top + 1))]
    return [*(name + rank for rank in ranks for name in ("label", "confidence")), "reason"]


def field(text: str) -> str:
    """`text` as typed, unless it would break the table or run in a spreadsheet."""
    text = spreadsheet_safe(text)
    if text.startswith('"') or "\t" in text or "\n" in text or "\r" in text:
        return '"' + text.replace('"', '""') + '"'
    return text


class Lines:
    """Formats calls in bulk: but for the id, every field is one of a fixed list of texts."""

    def __init__(self, classes: list[str], unclassified: str, file: str | None) -> None:
        end = "\n" if file is None else f"\t{field(file)}\n"
        numbers = [f"{step / STEPS:.4f}" for step in range(STEPS + 1)]
        texts = [*numbers, "", unclassified, *(reason + end for reason in REASONS), *map(field, classes)]
        encoded = [f"\t{text}".encode(errors="surrogateescape") for text in texts]
        self.texts = np.frombuffer(b"".join(encoded), np.uint8)
        self.starts = np.cumsum([0, *map(len, encoded)])
        self.empty, self.unclassified, self.first_reason = range(len(numbers), len(numbers) + 3)
        self.first_class = self.first_reason + len(REASONS)

    def of(self, ids: list[str], calls: Calls) -> np.ndarray:
        """The bytes of one line a read."""
        from seqgrid.apply.read_kernels import write_lines

        fields = np.empty((len(ids), 2 * calls.classes.shape[1] + 1), np.uint32)
        fields[:, :-1:2], fields[:, 1::2] = self.first_class + calls.classes, calls.confidence
        rejected = calls.reasons > 0
        fields[rejected] = self.empty
        fields[rejected, :2] = self.unclassified, 0
        fields[:, -1] = self.first_reason + calls.reasons
        return write_lines(*_id_bytes(ids), self.texts, self.starts, fields)


def _id_bytes(ids: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The ids as fields, each ended by a tab, and where each starts."""
    joined = "\t".join(ids) + "\t"
    text = np.frombuffer(joined.encode(), np.uint8)
    starts = np.append(0, np.flatnonzero(text == ord("\t")) + 1)
    one_line = "\n" not in joined and "\r" not in joined
    if one_line and len(starts) == len(ids) + 1 and _PLAIN_START[text[starts[:-1]]].all():
        return text, starts
    encoded = [f"{field(name)}\t".encode() for name in ids]
    return np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)])
