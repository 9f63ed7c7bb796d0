"""`info`: what a model holds."""

from __future__ import annotations

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from ..graph import FlowscopeWarning, Graph, GraphError, LimitError, OptionError, Role, Source, TensorSpec, inline
from ..graph.roles import BOUNDARY
from ..graph.values import Dims, described
from ..loading import load
from ..progress import long_work
from .report import Report, Table, counted, facts, plain, route, some

if TYPE_CHECKING:
    from ..diagram import Diagram
    from ..layout import Hierarchy
    from ..shapes import Shapes

_LISTED_TYPES = 8
_LISTED_SCOPES = 30
_MOST_ANALYSED = 100_000  # ops
_COSTS = ("parameters", "flops", "activation_bytes")
_STRIPPED = {Role.CONSTANT: "it is a constant", Role.LOG: "it only logs", Role.OPERATION: "nothing changes this weight"}


class Port(NamedTuple):
    name: str
    dtype: str | None
    shape: Dims | None


class Costs(NamedTuple):
    """A total is None if any op's share is unknown. `at_least` then has the sum of the others."""

    ops: int
    parameters: int | None
    flops: int | None
    activation_bytes: int | None
    at_least: dict[str, int]


class Repeat(NamedTuple):
    """Groups of one structure, and the ops in each."""

    groups: tuple[str, ...]
    ops: int


class Action(NamedTuple):
    """What a stage of drawing did, to which ops or nodes, and why."""

    stage: str
    did: str
    why: str
    names: tuple[str, ...]


class _Drawn(Report):
    __slots__ = ("_graph", "_outline")  # apart from the fields, which stay plain data

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)


_later: Any = partial(field, default=None, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Info(_Drawn):
    """`nodes`, `edges` and `control_edges` are those of the top-level graph, as the file states them.

    The fields after `choices` are of the graph with its functions inlined, and None if it was not analysed.
    """

    name: str
    nodes: int
    edges: int
    control_edges: int | None
    functions: int
    op_types: dict[str, int]
    choices: tuple[str, ...]
    inputs: tuple[Port, ...] | None = _later()
    outputs: tuple[Port, ...] | None = _later()
    parameters: int | None = _later()
    flops: int | None = _later()
    activation_bytes: int | None = _later()
    scopes: dict[str, Costs] | None = _later()
    repeated: tuple[Repeat, ...] | None = _later()
    stages: tuple[Action, ...] | None = _later()
    cycles: tuple[tuple[str, ...], ...] | None = _later()
    dead: tuple[str, ...] | None = _later()
    longest_path: tuple[str, ...] | None = _later()
    bottlenecks: tuple[str, ...] | None = _later()

    def as_dict(self) -> dict[str, Any]:
        return dict(plain(vars(self)))

    def draw(self, **options: Any) -> Diagram:
        """The graph with its shapes filled in. Dead ops, cycles, bottlenecks and the longest path are marked."""
        from ..diagram import Subject, draw
        from ..render import palette
        from ..render.overlays import Marks, strokes_along

        if not hasattr(self, "_graph"):
            raise OptionError("this Info has no graph to draw, as it was not analysed or is a copy")
        graph, path = self._graph, self.longest_path or ()
        found = {
            ("dead", palette.BAD): [name for name in self.dead or () if graph[name].role is Role.OPERATION],
            ("in a cycle", palette.CHANGED): [name for cycle in self.cycles or () for name in cycle],
            ("bottleneck", palette.STRESSED): self.bottlenecks or (),
            ("on the longest path", palette.NOTED): path,
        }
        values = {name: kind for (kind, _), names in reversed(found.items()) for name in names}
        marks = Marks("Findings", dict(list(found)), values, strokes_along(pairwise(path), palette.STRESSED))
        return draw(Subject(graph, {"custom": marks}, "custom"), **options)

    def _has_picture(self) -> bool:
        return hasattr(self, "_graph")

    def _tables(self) -> list[Table]:
        common = [f"{name or 'untyped'} ×{count:,}" for name, count in self.op_types.items()]
        rows = {
            "nodes": f"{self.nodes:,}",
            "edges": f"{self.edges:,}" + (f", of which {self.control_edges:,} control" if self.control_edges else ""),
            "functions": f"{self.functions:,}" if self.functions else "",
            "op types": ", ".join(common[:_LISTED_TYPES] + ["…"] * (len(common) > _LISTED_TYPES)),
            "select from": ", ".join(self.choices) if len(self.choices) > 1 else "",
            "analysis": "left out; ask for it with analyse" * (self.scopes is None and self.nodes > _MOST_ANALYSED),
        }
        counts = facts(self.name, rows)
        if self.scopes is None:
            return [counts]
        whole, cycles, dead = self.scopes[""], self.cycles or (), self.dead or ()
        rows = dict(zip(("parameters", "FLOPs", "activations"), _amounts(whole), strict=True))
        rows["parameters"] = rows["parameters"] if self.parameters is None else f"{self.parameters:,}"
        if self.flops is None and any(TensorSpec(*port[1:]).elements is None for port in self.inputs or ()):
            rows["FLOPs"] += "; an input's shape is open, so give a batch or shapes"
        rows |= {
            "longest path": route(self.longest_path or ()),
            "bottlenecks": some(self.bottlenecks or ()) or "none",
            "cycles": some((f"{counted(len(cycle), 'op')} at {cycle[0]}" for cycle in cycles), 2) or "none",
            "dead ops": some(dead, 3) or "none",
        }
        ports = (
            [(name, described(TensorSpec(dtype, shape))) for name, dtype, shape in ends or ()]
            for ends in (self.inputs, self.outputs)
        )
        labels = getattr(self, "_outline", None) or {name: name for name in self.scopes if name and "/" not in name}
        scopes = [(label, f"{self.scopes[name].ops:,}", *_amounts(self.scopes[name])) for name, label in labels.items()]
        repeats = [(f"{len(groups):,}", f"{ops:,}", some(groups, 2)) for groups, ops in self.repeated or ()]
        stages = [(stage, did, f"{len(names):,}", why, some(names, 1)) for stage, did, why, names in self.stages or ()]
        return [
            counts,
            facts("Analysis", rows),
            *map(Table, ("Inputs", "Outputs"), ports),
            Table(
                "Scopes", scopes, ("scope", "ops", "parameters", "FLOPs", "activations"), (1, 2, 3, 4), _LISTED_SCOPES
            ),
            Table("Repeated blocks", repeats, ("times", "ops", "groups"), (0, 1), 6),
            Table("What drawing does", stages, ("stage", "did", "count", "because", "to"), (2,), 20),
        ]


def _amounts(costs: Costs) -> list[str]:
    from ..render import units

    def text(name: str) -> str:
        value, unit = getattr(costs, name), units.size if name == "activation_bytes" else units.number
        return (
            unit(value) if value is not None else f"≥ {unit(known)}" if (known := costs.at_least[name]) else "unknown"
        )

    return list(map(text, _COSTS))


def info(
    graph: Any,
    *,
    select: str | None = None,
    example_inputs: Any = None,
    batch: int | None = None,
    shapes: Shapes | None = None,
    outputs: Iterable[str] | None = None,
    analyse: bool | None = None,
) -> Info:
    """Describe a graph, or whatever `load` takes.

    Args:
        batch: the size of each input's first dimension, where the graph leaves it open.
        shapes: whole shapes for inputs, by name.
        outputs: the tensors or ops that count as results, for dead ops and the longest path.
        analyse: whether to go beyond the file's counts. By default, for graphs of up to 100,000 ops.
    """
    with long_work("read", "analyse") as starting:
        loaded = load(graph, select=select, example_inputs=example_inputs)
        types = Counter(op.type for op in loaded.ops if op.dialect != BOUNDARY)
        counts: dict[str, Any] = {"name": loaded.name, **loaded.counts._asdict(), "functions": len(loaded.functions)}
        counts |= {"op_types": dict(types.most_common()), "choices": loaded.choices}
        is_asked = bool(analyse) or any(given is not None for given in (batch, shapes, outputs))
        starting("analyse")
        try:
            if analyse is not False and (is_asked or len(loaded := inline(loaded)) <= _MOST_ANALYSED):
                return _analysed(counts, loaded, shapes, batch, outputs)
        except (GraphError, LimitError) as error:
            if is_asked:
                raise
            warnings.warn(f"the graph was counted but not analysed: {error}", FlowscopeWarning, stacklevel=2)
        return Info(**counts)


def _analysed(
    counts: dict[str, Any], loaded: Graph, shapes: Shapes | None, batch: int | None, outputs: Iterable[str] | None
) -> Info:
    from ..graph.analysis.structure import Structure, inputs_of
    from ..shapes import with_shapes
    from .scopes import hierarchy_of, outline

    graph = with_shapes(loaded, shapes, batch)
    hierarchy = hierarchy_of(graph)
    structure, scopes = Structure(graph, hierarchy.tree.stripped.chores), _scopes(hierarchy)
    wanted = outputs if isinstance(outputs, Iterable | None) and not isinstance(outputs, str) else [outputs]
    ends = structure.outputs if wanted is None else [_source(graph, name) for name in wanted]
    path = structure.longest_path(ends)
    tensors = {source: name for name, source in graph.tensors.items()}

    def names(ops: Iterable[int]) -> tuple[str, ...]:
        return tuple(graph.ops[op].name for op in ops)

    def port(source: Source) -> Port:
        name = tensors.get(source) or (f"{source.op}:{source.port}" if source.port else source.op)
        return Port(name, graph.spec(source).dtype, graph.spec(source).shape)

    found = Info(
        **counts,
        inputs=tuple(port(Source(name)) for name in names(inputs_of(graph))),
        outputs=tuple(map(port, ends)),
        **{name: getattr(scopes[""], name) for name in _COSTS},
        scopes=scopes,
        repeated=_repeated(hierarchy),
        stages=_stages(hierarchy),
        cycles=tuple(map(names, structure.cycles())),
        dead=names(structure.dead(ends)),
        longest_path=names(path),
        bottlenecks=names(structure.bottlenecks(path)),
    )
    object.__setattr__(found, "_graph", graph)
    object.__setattr__(found, "_outline", outline(hierarchy, _LISTED_SCOPES))
    return found


def _source(graph: Graph, name: str) -> Source:
    op = graph.op_named(name)
    if op is None:
        raise OptionError(f"the graph has no tensor or op named {name!r}")
    return graph.tensors.get(name) or Source(op, 0 if name == op else int(name.rpartition(":")[2]))


def _scopes(hierarchy: Hierarchy) -> dict[str, Costs]:
    from ..graph.analysis.costs import costs_of
    from .scopes import sums

    tree = hierarchy.tree
    columns = costs_of(tree.stripped.graph, tree.stripped.chores)
    known = sums(tree, [[value or 0 for value in column] for column in columns])
    gaps = sums(tree, [[int(value is None) for value in column] for column in columns])
    scopes = {}
    for group in tree.groups:
        name = tree.nodes[group].id
        totals = list(zip(_COSTS, known[name], gaps[name], strict=True))
        exact = (None if gap else total for _, total, gap in totals)
        scopes[name] = Costs(int(tree.op_count[group]), *exact, {cost: total for cost, total, gap in totals if gap})  # type: ignore[call-arg, arg-type]
    return scopes


def _repeated(hierarchy: Hierarchy) -> tuple[Repeat, ...]:
    """Those that cover the most ops come first."""
    tree, twins = hierarchy.tree, defaultdict(list)
    for name, template in hierarchy.templates.items():
        twins[template].append(name)
    found = (Repeat(tuple(names), int(tree.op_count[tree.find(names[0])])) for names in twins.values())
    return tuple(sorted(found, key=lambda repeat: -repeat.ops * len(repeat.groups)))


def _stages(hierarchy: Hierarchy) -> tuple[Action, ...]:
    tree, done = hierarchy.tree, defaultdict(list)
    for op in map(tree.stripped.graph.ops.__getitem__, tree.stripped.removed):
        done["strip", "removed", _STRIPPED[op.role]].append(op.name)
    for path in tree.aliases:
        done["group", "dissolved", "the scope has one child"].append(path)
    for node in map(tree.nodes.__getitem__, tree.groups):
        if node.inferred:
            done["infer", "grouped", "its ops' wiring or names make them a unit"].append(node.id)
    for node in map(tree.nodes.__getitem__, tree.groups):
        if node.kind == "series":
            done["series", "folded", "its members are alike and numbered"].append(node.id)
    for name, reason in hierarchy.auxiliary.items():
        done["extract", "moved aside", reason.value].append(name)
    return tuple(Action(*what, tuple(names)) for what, names in done.items())
