"""Words for inferred groups, from the types of the ops that they hold. Types are matched loosely, across frameworks."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from ...metrics import DETAIL_TEXT
from ...text import text_width
from .parts import Part

ATTENTION, RESIDUAL, CONCAT = BLOCKS = ("attention block", "residual block", "concat block")
STAGE, LAYER, BRANCH, SECTION = "stage", "layer", "branch", "part"

_HEAVY = re.compile(r"conv(?!ert)|matmul|gemm|dense|linear|einsum|attention|lstm|gru|^(add|b)?mm$", re.IGNORECASE)
_LOOKUP = re.compile(r"gather|embedding", re.IGNORECASE)
_ACTIVATION = re.compile(r"elu|^(activation|sigmoid|tanh|silu|swish|hardswish|mish|clip)_?$", re.IGNORECASE)
_TELLING = (
    re.compile(r"entropy|loss", re.IGNORECASE),
    _HEAVY,
    _LOOKUP,
    re.compile(r"pool|softmax|argmax|topk|resize|dropout", re.IGNORECASE),
    re.compile(r"norm|lrn", re.IGNORECASE),
    _ACTIVATION,
    re.compile(r"^(reduce_?)?(sum|mean|max)$", re.IGNORECASE),
)
_LISTED_TYPES = 3


def is_heavy(part: Part) -> bool:
    return any(_HEAVY.search(leaf.kind) for leaf in part.leaves())


def is_activation(part: Part) -> bool:
    return bool(_ACTIVATION.search(part.kind))


def _types(parts: Sequence[Part]) -> list[str]:
    return [leaf.kind for part in parts for leaf in part.leaves()]


def _by_interest(parts: Sequence[Part]) -> list[str]:
    """The distinct types, most telling first. Among the rest, the later ones say more about the result."""
    types = dict.fromkeys(filter(None, reversed(_types(parts))))
    return sorted(types, key=lambda name: [not pattern.search(name) for pattern in _TELLING])


def principal(parts: Sequence[Part]) -> str:
    return next(iter(_by_interest(parts)), "block")


def noun(parts: Sequence[Part]) -> str:
    """What a group of these parts is."""
    if sum(part.kind in BLOCKS for part in parts) > 1:
        return STAGE
    types = [name.lower() for name in _types(parts)]
    merges = [leaf.kind.lower() for part in parts for leaf in part.leaves() if leaf.merges]
    heavy = sum(bool(_HEAVY.search(name)) for name in types)
    if any("attention" in name for name in types) or ("softmax" in types and heavy > 1 and len(merges) > 1):
        return ATTENTION
    if heavy and merges and re.fullmatch(r"add(v2|n|_)?|sum", merges[-1]):
        return RESIDUAL
    if heavy and merges and merges[-1].startswith(("concat", "cat")):
        return CONCAT
    return principal(parts)


def stem_noun(parts: Sequence[Part]) -> str:
    return "embedding" if not any(map(is_heavy, parts)) and any(map(_LOOKUP.search, _types(parts))) else "stem"


def numbered(parts: Sequence[Part]) -> list[str]:
    """Each part's label. Groups of one kind count up in the order of the flow, so that like ones fold into a series."""
    plain = [part.kind if part.is_op or not part.name else "" for part in parts]
    totals, seen = Counter(kind for kind, part in zip(plain, parts, strict=True) if not part.is_op), Counter[str]()
    labels = []
    for part, kind in zip(parts, plain, strict=True):
        seen[kind] += not part.is_op
        labels.append(f"{kind} {seen[kind]}" if kind and totals[kind] > 1 and not part.is_op else kind or part.name)
    return labels


def contents(part: Part) -> str:
    """A second line: how many blocks it holds, or its most telling op types in the order of the flow."""
    kinds = Counter(child.kind for child in part.children)
    if part.kind == STAGE:
        return ", ".join(f"{kinds[kind]} {kind}{'s' * (kinds[kind] > 1)}" for kind in BLOCKS if kinds[kind])
    types, chosen = dict.fromkeys(_types([part])), [] if part.is_op else _by_interest([part])[:_LISTED_TYPES]
    while len(chosen) > 1 and text_width(", ".join(chosen), DETAIL_TEXT.size) > DETAIL_TEXT.room:
        chosen.pop()
    return "" if chosen == [part.kind] else ", ".join(name for name in types if name in chosen)
