"""How every inner loop is compiled: serial, without the GIL, and cached on disk."""

import hashlib
import inspect
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough to vectorise sums. The other fast-math flags assume that there is no NaN or infinity.
_REORDER_SUMS = ("arcp", "contract", "nsz", "reassoc")


def compiled(function: Function) -> Function:
    """Compile with IEEE arithmetic, in the order written."""
    return _compile(function, fastmath=())


def vectorised(function: Function) -> Function:
    """Compile with leave to reorder and fuse float operations."""
    return _compile(function, fastmath=_REORDER_SUMS)


def _compile(function: Function, fastmath: tuple[str, ...]) -> Function:
    decorate = numba.njit(nogil=True, error_model="numpy", fastmath=set(fastmath) or False)
    kernel: Any = decorate(function)
    # No cache where no folder is writable, or where the sources cannot be read.
    with suppress(RuntimeError, OSError):
        kernel._cache = _KernelCache(cast(FunctionType, function), fastmath)
    return cast(Function, kernel)


class _KernelCache(FunctionCache):
    """numba's disk cache, which by itself watches only the file that a kernel is written in.

    A kernel also holds the code and the constants that it takes from other files, so these join
    its key. A cache that cannot be read or written costs a compilation, and is no error.
    """

    def __init__(self, function: FunctionType, fastmath: tuple[str, ...]) -> None:
        super().__init__(function)
        self._function, self._fastmath = function, fastmath
        # Read the files now, at import: they may be replaced before the kernel is compiled.
        list(_borrowed_by(function))

    def _index_key(self, sig: object, codegen: object) -> tuple[object, ...]:
        borrowed = sorted(set(_borrowed_by(self._function)))
        return (*super()._index_key(sig, codegen), *self._fastmath, *borrowed)

    def load_overload(self, sig: object, target_context: object) -> object:
        try:
            return super().load_overload(sig, target_context)
        # An older release's index may name a class or a module that has since gone.
        except (OSError, EOFError, pickle.UnpicklingError, AttributeError, ImportError):
            self._forget()
            return None

    def save_overload(self, sig: object, data: object) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            # The index is written first, and may now point at an older kernel's file.
            self._forget()

    def _forget(self) -> None:
        with suppress(OSError):
            Path(self._cache_file._index_path).unlink()


def _borrowed_by(kernel: FunctionType) -> Iterator[str]:
    """Digests of the package's other files that a kernel calls into, and of constants it uses."""
    package = kernel.__module__.partition(".")[0]
    pending, seen = [kernel], {kernel}
    while pending:
        for value in _globals_used(pending.pop()):
            if isinstance(value, Number | tuple | str):
                yield repr(value)
            elif isinstance(value, np.ndarray):
                yield hashlib.sha256(value.tobytes()).hexdigest()
            elif callable(value):
                callee = inspect.unwrap(value)
                if not isinstance(callee, FunctionType) or callee in seen:
                    continue
                seen.add(callee)
                if callee.__module__.partition(".")[0] == package:
                    pending.append(callee)
                    if callee.__module__ != kernel.__module__:
                        yield _file_digest(callee.__code__.co_filename)


def _globals_used(function: FunctionType) -> Iterator[object]:
    """What the names in a function stand for, also those written as `module.name`."""
    names = set(_names_in(function.__code__))
    for value in map(function.__globals__.get, names):
        yield value
        if isinstance(value, ModuleType):
            yield from map(vars(value).get, names)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


@cache
def _file_digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
