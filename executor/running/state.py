"""What a session keeps from one run to the next, and the devices that it has."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from flowscope.graph import Op

from ..cells import Cell
from ..devices import gpu
from ..devices.names import GPU, HOST, device_parts
from ..devices.operands import Kind, is_host_only, kind_of
from ..errors import InvalidArgumentError
from .fusion import Fused
from .program import Program
from .steps import Step

if TYPE_CHECKING:
    from ..devices.cluster import Cluster

_THE_GPU = ("GPU:0", "GPU:*")


@dataclass
class State:
    optimize: bool
    is_soft: bool = True  # whether an op that is placed on what is not there may run on what is
    obeys: bool = False  # whether ops' CPUs and GPUs count
    prefers_gpu: bool = False  # for the other ops
    cluster: Cluster | None = None
    cells: dict[Hashable, Cell] = field(default_factory=dict)
    kept: dict[Hashable, Any] = field(default_factory=dict)
    constants: dict[int, tuple[Any, Any]] = field(default_factory=dict)  # by id: an array, and its copy on the GPU
    places: dict[str, str] = field(default_factory=dict)  # where each op was last planned to run
    gpu_devices: dict[str, bool] = field(default_factory=dict)  # for each name that was met, whether it means the GPU

    @property
    def uses_gpu(self) -> bool:
        return self.prefers_gpu or any(self.gpu_devices.values())

    def check(self, op: Op) -> None:
        """Refuse a device that is not there."""
        if not self.obeys or not op.device or op.device in self.gpu_devices:
            return
        parts, placed = device_parts(op.device), f"{op.name!r} is placed on {op.device}"
        device = parts.get("device", "CPU:0")
        if not self.is_soft:
            if parts.keys() - {"device"} and not self.cluster:
                raise _refusal(f"{placed}, but there is only the CPU of this process, as the session has no target")
            if device in _THE_GPU and not self.cluster:
                gpu.require(placed)
            elif not device.startswith("CPU:"):
                has = "workers use only their CPUs" if self.cluster else "a session has only the CPU and /gpu:0"
                raise _refusal(f"{placed}, but {has}")
        self.gpu_devices[op.device] = device.startswith("GPU:") and not self.cluster and gpu.is_there()

    def wants_gpu(self, op: Op, otherwise: bool | None) -> bool:
        if op.device in self.gpu_devices and "device" in device_parts(op.device):
            return self.gpu_devices[op.device]
        return self.prefers_gpu if otherwise is None else otherwise

    def place_of(self, op: Op) -> str:
        asked = op.device if self.cluster else GPU if self.wants_gpu(op, None) and not is_host_only(op) else HOST
        return self.places.get(op.name, asked)

    def note_places(self, program: Program) -> None:
        for step in program.steps if not self.cluster else ():
            self.note_place(step, GPU if step.on_gpu else HOST)
        self.places |= {cell.name: GPU for cell in self.cells.values() if cell.on_gpu}

    def note_place(self, step: Step, device: str) -> None:
        """Steps that only order others or hand tensors on have no place to speak of."""
        if isinstance(step.rule, Fused):
            self.places |= {rule.op.name: device for rule, _ in step.rule.members}
        elif not step.is_barrier and kind_of(step.rule) is not Kind.PASSES:
            self.places[step.rule.op.name] = device
        for program in getattr(step.rule, "programs", ()):
            for inner in () if program.body else program.steps:
                self.note_place(inner, GPU if inner.on_gpu else device)


def _refusal(problem: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"{problem}; pass config=ConfigProto(allow_soft_placement=True) to run it anyway")
