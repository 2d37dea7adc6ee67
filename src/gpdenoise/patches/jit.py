"""How every kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit

# Kernels never allocate, so they run without Numba's reference counting.
_OPTIONS = {"fastmath": {"contract"}, "error_model": "numpy", "_nrt": False}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A serial routine that releases the GIL, compiled on first use and cached on disk."""
    compiled = njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable cache folder: compile afresh in each process
        compiled.enable_caching()
    return compiled


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper that is inlined into the kernels that call it."""
    return njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(
        function
    )
