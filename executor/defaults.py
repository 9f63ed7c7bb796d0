"""The default graph and the default session of each thread."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

T = TypeVar("T")


class Defaults(threading.local, Generic[T]):
    """A stack for each thread, whose top is the default."""

    def __init__(self) -> None:
        self.stack: list[T] = []

    def top(self) -> T | None:
        return self.stack[-1] if self.stack else None

    @contextmanager
    def using(self, default: T) -> Iterator[T]:
        stack = self.stack
        stack.append(default)
        try:
            yield default
        finally:  # interactive sessions may close in any order
            del stack[max(index for index, entry in enumerate(stack) if entry is default)]
