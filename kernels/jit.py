"""Run a kernel as plain Python while the work is small, and compiled once it is not.

Loading numba takes a second or two even when its cache is warm, which is longer than a small view takes to
interpret. Both ways give the same bits, so the choice never shows in a result.
"""

from __future__ import annotations

import hashlib
import logging
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

INTERPRETED_STEPS = 250_000
"""How much work a process interprets before it loads numba. A step is a few microseconds of Python."""

_log = logging.getLogger("flowscope")
_kernels: set[Callable[..., Any]] = set()
_twins: dict[Callable[..., Any], Any] = {}
_lock = threading.RLock()
_steps = 0


def kernel(function: F) -> F:
    """Mark a function as a kernel. It stays an ordinary function; `compiled` and `sized` give the fast form."""
    _kernels.add(function)
    return function


def sized(function: F, steps: int) -> F:
    """Return the form of a kernel that suits a call of about this many steps."""
    global _steps
    _steps += steps
    return function if _steps <= INTERPRETED_STEPS else compiled(function)


def expect(steps: int) -> None:
    """Say that about this much work is coming, so that none of it is interpreted in vain."""
    global _steps
    if _steps + steps > INTERPRETED_STEPS:
        _steps += steps


def compiled(function: F) -> F:
    """Return the numba form of a kernel, whose calls go to the numba forms of other kernels."""
    if function not in _twins:
        with _lock:
            if function not in _twins:
                _twins[function] = _compile(function)
    return cast(F, _twins[function])


def _callees(function: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    named = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    return {name: value for name, value in named.items() if isinstance(value, FunctionType) and value in _kernels}


def _compile(function: Callable[..., Any]) -> Any:
    import numba

    _announce_compiles()
    callees = {name: compiled(callee) for name, callee in _callees(function).items()}
    twin = FunctionType(function.__code__, {**function.__globals__, **callees}, function.__name__)
    # numba's cache watches only the kernel's own file. Naming the entry after its callees' files covers those too.
    twin.__qualname__ = f"{function.__name__}_{_digest(function)}"
    try:
        return numba.njit(twin, cache=True, nogil=True, error_model="numpy")
    except RuntimeError:  # no cache folder is writable
        return numba.njit(twin, nogil=True, error_model="numpy")


@cache
def _digest(function: Callable[..., Any]) -> str:
    parts = [Path(function.__code__.co_filename).read_bytes()]
    parts += [_digest(callee).encode() for callee in _callees(function).values()]
    return hashlib.sha256(b"".join(parts)).hexdigest()[:8]


@cache
def _announce_compiles() -> None:
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        announced = False

        def on_start(self, started: Any) -> None:
            if not self.announced and started.data["dispatcher"] in _twins.values():
                self.announced = True
                _log.warning("compiling numba kernels; this happens once and can take half a minute")

        def on_end(self, ended: Any) -> None:
            """The listener protocol requires this method."""

    event.register("numba:compile", Announcer())
