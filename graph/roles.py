"""What an op type means. Tables are exact and per dialect, as one name can mean different things in two."""

from __future__ import annotations

import re
from enum import Enum
from functools import cache
from typing import NamedTuple


class Dialect(NamedTuple):
    """The vocabulary that an op's type belongs to."""

    framework: str
    domain: str = ""
    opset: int | None = None


TENSORFLOW = Dialect("tensorflow")
KERAS = Dialect("keras")
TORCH = Dialect("torch")
GENERIC = Dialect("generic")
BOUNDARY = Dialect("flowscope")
"""Ops that stand for what a file declares outside its node list: `Input`, `Output` and `Initializer`."""

IS_PARAMETER = "is_parameter"
"""The attribute of a PyTorch `Initializer` that tells a parameter from a buffer or a constant."""
WEIGHT_COUNT = "_weight_count"
"""The attribute in which a Keras layer has the number of its own weights, where the reader knows it."""


class Role(Enum):
    """The paper's three kinds of node."""

    OPERATION = "operation"
    CONSTANT = "constant"
    LOG = "log"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CONSTANTS = {
    ("tensorflow", ""): _words("Const HostConst"),
    ("onnx", ""): _words("Constant"),
    ("flowscope", ""): _words("Initializer"),
}
_TF_LOGS = _words(
    """AudioSummary AudioSummaryV2 HistogramSummary ImageSummary MergeSummary ScalarSummary TensorSummary
    TensorSummaryV2 WriteAudioSummary WriteGraphSummary WriteHistogramSummary WriteImageSummary
    WriteRawProtoSummary WriteScalarSummary WriteSummary"""
)
# torch.export adds one of these beside every cast. Like a summary, it reads a tensor and gives the model nothing.
_LOGS = {TENSORFLOW: _TF_LOGS, TORCH: _words("_assert_tensor_metadata")}
_TF_INPUTS = _words(
    """Placeholder PlaceholderV2 _Arg IteratorGetNext IteratorGetNextSync QueueDequeue QueueDequeueV2
    QueueDequeueMany QueueDequeueManyV2 QueueDequeueUpTo QueueDequeueUpToV2"""
)
_OTHER_INPUTS = ((BOUNDARY, "Input"), (KERAS, "InputLayer"))
TF_VARIABLES = _words("Variable VariableV2 VarHandleOp")
TF_READS = _words("Identity ReadVariableOp")
TF_ASSIGNS = _words("Assign AssignVariableOp")
TF_LOOP_RETURNS = _words("NextIteration RefNextIteration")
TF_UPDATES = TF_ASSIGNS | _words(
    "AssignAdd AssignSub AssignAddVariableOp AssignSubVariableOp CountUpTo ResourceCountUpTo"
)
_TF_SCATTERS = _words("Add Div Max Min Mul Sub Update NdAdd NdMax NdMin NdSub NdUpdate")
_LOOPS = {"tensorflow": _words("While StatelessWhile LoopCond"), "onnx": _words("Loop Scan"), "torch": {"while_loop"}}
_TF_EFFECTS = re.compile(
    r"^(NoOp|Assert|Print(V2)?|Save(V2|Slices)?|MergeV2Checkpoints|WriteFile|MakeIterator|Queue(Enqueue|Close).*"
    r"|InitializeTable.*|LookupTable(Import|Insert|Remove).*|StackPush.*|.*SummaryWriter|_Retval|_Send)$"
)

# How many leading operands each optimiser changes in place: the variable, then its slots.
_OPTIMISER_STATE = {
    "GradientDescent": 1, "ProximalGradientDescent": 1,
    "Adagrad": 2, "AdagradV2": 2, "AddSign": 2, "KerasMomentum": 2, "Momentum": 2, "PowerSign": 2,
    "ProximalAdagrad": 2,
    "AdaMax": 3, "Adadelta": 3, "AdagradDA": 3, "Adam": 3, "Ftrl": 3, "FtrlV2": 3, "RMSProp": 3,
    "AdamWithAmsgrad": 4, "CenteredRMSProp": 4,
}  # fmt: skip
TF_OPTIMISERS = {
    form + optimiser: count
    for form in ("Apply", "SparseApply", "ResourceApply", "ResourceSparseApply")
    for optimiser, count in _OPTIMISER_STATE.items()
}
_TF_MUTATED = {
    **dict.fromkeys(TF_UPDATES | {"StridedSliceAssign", "ResourceStridedSliceAssign"}, 1),
    **{form + scatter: 1 for form in ("Scatter", "ResourceScatter") for scatter in _TF_SCATTERS},
    **TF_OPTIMISERS,
}


@cache
def role_of(dialect: Dialect, op_type: str) -> Role:
    if op_type in _CONSTANTS.get((dialect.framework, dialect.domain), ()):
        return Role.CONSTANT
    return Role.LOG if op_type in _LOGS.get(dialect, ()) else Role.OPERATION


def mutated_operands(dialect: Dialect, op_type: str) -> int:
    """How many leading operands the op changes in place. The edges into those are reference edges."""
    return _TF_MUTATED.get(op_type, 0) if dialect == TENSORFLOW else 0


def is_input(dialect: Dialect, op_type: str) -> bool:
    """Whether data enters the model at such an op."""
    return op_type in _TF_INPUTS if dialect == TENSORFLOW else (dialect, op_type) in _OTHER_INPUTS


def is_variable(dialect: Dialect, op_type: str) -> bool:
    return dialect == TENSORFLOW and op_type in TF_VARIABLES


def closes_loop(dialect: Dialect, op_type: str) -> bool:
    """Whether the op's output goes back to the start of a loop."""
    return dialect == TENSORFLOW and op_type in TF_LOOP_RETURNS


@cache
def has_effect(dialect: Dialect, op_type: str) -> bool:
    """Whether running the op does something beside giving its outputs."""
    if dialect == TORCH:
        return op_type.endswith("_") or "assert" in op_type or "constrain" in op_type
    is_listed = dialect == TENSORFLOW and _TF_EFFECTS.search(op_type) is not None
    return is_listed or role_of(dialect, op_type) is Role.LOG or mutated_operands(dialect, op_type) > 0


def repeats(dialect: Dialect, op_type: str) -> bool:
    """Whether the op runs others again and again."""
    return op_type in _LOOPS.get(dialect.framework, ())
