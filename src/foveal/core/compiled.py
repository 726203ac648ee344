"""Loops compiled by Numba."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from threading import Lock
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
_creating = Lock()


@cache
def _quick_cache() -> type:
    from numba.core.caching import FunctionCache
    from numba.core.runtime import rtsys

    class QuickCache(FunctionCache):
        """Numba imports all of its compiler before it looks for stored machine code, which is a
        quarter of a B-scan's whole run. Stored code needs only its memory manager."""

        def load_overload(self, signature: Any, context: Any) -> Any:
            context.refresh = lambda: rtsys.initialize(context)
            try:
                return super().load_overload(signature, context)
            finally:
                del context.refresh

    return QuickCache


def jit(function: Function, **options: Any) -> Function:
    """Lets other threads run, and keeps the machine code beside the source or in a user's cache."""
    from numba import njit

    loop = njit(nogil=True, **options)(function)
    with suppress(RuntimeError):  # neither place is writable, as in some containers
        loop.enable_caching()
        loop._cache = _quick_cache()(function)
    return cast(Function, loop)


def compiled(**options: Any) -> Callable[[Function], Function]:
    """`jit` on first use, so that a command without such loops never waits for Numba to load.

    Only Python can call the result.
    """

    def defer(function: Function) -> Function:
        ready = cache(lambda: jit(function, **options))

        @wraps(function)
        def call(*arguments: Any) -> Any:
            with _creating:
                loop = ready()
            return loop(*arguments)

        return cast(Function, call)

    return defer
