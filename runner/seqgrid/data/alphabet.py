"""The letters of DNA and the codes that stand for them everywhere in seqgrid.

Codes 0 to 3 are A, C, G and T, so `3 - code` is the complement. Codes from 4 up are IUPAC ambiguity
letters.
"""

import numpy as np

LETTERS = "ACGTNRYSWKMBDHV"
BASES = 4
GAPS = "-.~"
GAP = 254
INVALID = 255

COMPLEMENT = np.array([LETTERS.index(letter) for letter in "TGCANYRSWMKVHDB"], np.uint8)
_TEXT = np.frombuffer(LETTERS.encode(), np.uint8)


def _code_table() -> bytes:
    table = bytearray([INVALID] * 256)
    for letter in LETTERS + "U":
        table[ord(letter)] = table[ord(letter.lower())] = LETTERS.index(letter.replace("U", "T"))
    for gap in GAPS:
        table[ord(gap)] = GAP
    return bytes(table)


_CODES = _code_table()
_BLOCK = 1 << 20


def encode(text: str | bytes) -> np.ndarray:
    """One code for each character: either case, U as T, `GAP` for gaps and `INVALID` for the rest.

    >>> encode("acgU").tolist()
    [0, 1, 2, 3]
    """
    if len(text) > _BLOCK:  # a chromosome is not copied three times over
        codes = np.empty(len(text), np.uint8)
        for start in range(0, len(text), _BLOCK):
            codes[start : start + _BLOCK] = encode(text[start : start + _BLOCK])
        return codes
    raw = text.encode("ascii", "replace") if isinstance(text, str) else text
    return np.frombuffer(bytearray(raw).translate(_CODES), np.uint8)


def decode(codes: np.ndarray) -> str:
    """The upper-case letters of `codes`."""
    return _TEXT[codes].tobytes().decode()
