"""The one way that seqgrid compiles with numba. Import it only from modules that are loaded lazily."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` without the GIL, cached on disk where any folder is writable."""

    def compile_lazily(function: Callable[..., Any]) -> Any:
        settings = {"nogil": True, "error_model": "numpy", **options}
        try:
            return numba.njit(cache=True, **settings)(function)
        except RuntimeError:  # a read-only install with a read-only home
            return numba.njit(**settings)(function)

    return compile_lazily
