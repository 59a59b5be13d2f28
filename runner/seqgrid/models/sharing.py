"""Which cells of a grid can share work."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)


def places_by(keys: Iterable[Key]) -> dict[Key, list[int]]:
    """The places at which each distinct key stands.

    >>> places_by([8, 12, 8])
    {8: [0, 2], 12: [1]}
    """
    places: dict[Key, list[int]] = {}
    for place, key in enumerate(keys):
        places.setdefault(key, []).append(place)
    return places
