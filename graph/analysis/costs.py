"""Each op's parameters, FLOPs and activation bytes. None is unknown."""

from __future__ import annotations

import re
from collections.abc import Container
from functools import cache
from typing import NamedTuple

from ..edges import Ints
from ..model import Graph, Op, Source
from ..roles import BOUNDARY, TF_READS, Role, has_effect, is_variable
from .chores import Chore
from .flops import flop_count
from .weights import parameter_counts

_ONCE = (Chore.SETUP, Chore.INIT, Chore.SAVE)
_FORWARDING = TF_READS | {"Enter", "Exit", "IdentityN", "Merge", "NextIteration", "RefEnter", "RefSwitch", "Switch"}
_SIZELESS = ("string", "resource", "variant")


class OpCosts(NamedTuple):
    parameters: list[int | None]
    flops: list[int | None]
    activation_bytes: list[int | None]


def costs_of(graph: Graph, chores: Ints) -> OpCosts:
    """For an inlined graph. Initialising and saving are no part of a step, and cost nothing."""
    steps = [(op, chore not in _ONCE) for op, chore in zip(graph.ops, chores.tolist(), strict=True)]
    read = {source for op in graph.ops for source in op.inputs}
    return OpCosts(
        parameter_counts(graph, chores),
        [flop_count(graph, op) if counts else 0 for op, counts in steps],
        [_activation_bytes(op, read) if counts and op.name not in graph.calls else 0 for op, counts in steps],
    )


def _activation_bytes(op: Op, read: Container[Source | None]) -> int | None:
    """The op's first output and the others that are read, unless it only holds or hands on a tensor."""
    holds = op.role is not Role.OPERATION or is_variable(op.dialect, op.type) or has_effect(op.dialect, op.type)
    if holds or op.type in _FORWARDING or (op.dialect == BOUNDARY and op.inputs):
        return 0
    specs = (spec for port, spec in enumerate(op.outputs) if not port or Source(op.name, port) in read)
    sizes = [_bytes_of(spec.dtype, spec.elements) for spec in specs]
    return None if not sizes or None in sizes else sum(filter(None, sizes))


def _bytes_of(dtype: str | None, elements: int | None) -> int | None:
    if dtype in _SIZELESS:
        return 0
    return None if dtype is None or elements is None or not _bits(dtype) else -(-elements * _bits(dtype) // 8)


@cache
def _bits(dtype: str) -> int:
    """The first number in a dtype's name."""
    number = re.match(r"(?!dtype)[a-z]+(\d+)", dtype)
    return int(number[1]) if number else 8 * (dtype == "bool")
