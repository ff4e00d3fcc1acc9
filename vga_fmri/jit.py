"""Compilation with numba, cached in a way that suits clusters."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba
from llvmlite import binding
from numba.core.caching import FunctionCache

_PROCESSOR = (
    numba.config.CPU_NAME or binding.get_host_cpu_name(),
    numba.config.CPU_FEATURES or binding.get_host_cpu_features().flatten(),
)


class _OptionalCache(FunctionCache):  # type: ignore[misc]
    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(OSError):  # a full quota costs a recompilation, not the analysis
            super().save_overload(signature, compiled)


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile without the GIL, and keep the result on disk where that is possible."""
    # The name becomes the cache file's: nodes with different processors never share one.
    function.__qualname__ += f"_{zlib.crc32(repr(_PROCESSOR).encode()):08x}"
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # numba found no writable folder
        dispatcher._cache = _OptionalCache(function)
    return cast(Function, dispatcher)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a helper into the compiled functions that call it."""
    return cast(Function, numba.njit(error_model="numpy", forceinline=True, _nrt=False)(function))
