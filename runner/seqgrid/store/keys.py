"""Names that are hashes of all that determines a stored thing."""

import hashlib
import json
from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """A 128-bit hash of arrays and JSON values, the same on every machine."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(f"{part.dtype.str}{part.shape}".encode())
            hashed.update(np.ascontiguousarray(part).data)
        else:
            hashed.update(json.dumps(part, sort_keys=True).encode() + b"\n")
    return hashed.hexdigest()[:32]


def derive_seed(*parts: Any) -> int:
    """A seed that depends on what a thing is, never on its place in a grid."""
    return int(digest(*parts), 16) % 2**31
