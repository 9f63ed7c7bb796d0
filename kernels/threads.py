"""Share independent calls among threads. Compiled kernels release the interpreter's lock."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_MAX_THREADS = 8


def thread_count() -> int:
    """One for each usable core, unless numba's own setting asks for another number."""
    asked = os.environ.get("NUMBA_NUM_THREADS", "")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(asked)) if asked.isdecimal() else min(cores, _MAX_THREADS)


def thread_map(function: Callable[[T], R], items: Sequence[T], is_heavy: Callable[[T], bool]) -> list[R]:
    """Map in order. Only heavy items go to other threads: light ones would spend their time waiting for the lock."""
    heavy = [index for index, item in enumerate(items) if is_heavy(item)]
    if len(heavy) < 2 or thread_count() == 1:
        return list(map(function, items))
    with ThreadPoolExecutor(thread_count()) as pool:
        done = dict(zip(heavy, pool.map(function, [items[index] for index in heavy]), strict=True))
    return [done[index] if index in done else function(item) for index, item in enumerate(items)]
