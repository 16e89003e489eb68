"""How every inner loop is compiled: serial, without the GIL, and cached on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough to vectorise sums. The other fast-math flags assume that there is no NaN or infinity.
_REORDER_SUMS = {"reassoc", "contract", "nsz", "arcp"}


def compiled(function: Function) -> Function:
    """Compile with IEEE arithmetic, in the order written."""
    return _compile(function, fastmath=False)


def vectorised(function: Function) -> Function:
    """Compile with leave to reorder and fuse float operations."""
    return _compile(function, fastmath=_REORDER_SUMS)


def _compile(function: Function, fastmath: bool | set[str]) -> Function:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no cache folder is writable
        return cast(Function, numba.njit(**options)(function))
