"""Loops compiled by Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Function], Function]:
    """Lets other threads run, and keeps the machine code beside the source or in a user's cache."""

    def compile_lazily(function: Function) -> Function:
        try:
            return cast(Function, njit(cache=True, nogil=True, **options)(function))
        except RuntimeError:  # neither place is writable, as in some containers
            return cast(Function, njit(nogil=True, **options)(function))

    return compile_lazily
