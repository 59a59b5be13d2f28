"""What cells share: work, where their parameters allow it, and one process's random generator."""

import threading
from collections.abc import Hashable, Iterable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)

# libsvm and liblinear draw from one generator a process, so threads would spoil each other's seeds.
ONE_FIT_AT_A_TIME = threading.Lock()


def places_by(keys: Iterable[Key]) -> dict[Key, list[int]]:
    """The places at which each distinct key stands.

    >>> places_by([8, 12, 8])
    {8: [0, 2], 12: [1]}
    """
    places: dict[Key, list[int]] = {}
    for place, key in enumerate(keys):
        places.setdefault(key, []).append(place)
    return places
