"""The force engine's driver: arrange top down, measure bottom up, then put the levels in place."""

from __future__ import annotations

from itertools import groupby
from typing import NamedTuple

from ...figures import Box, Figures, Footprint
from ...hierarchy import Hierarchy
from ...metrics import EDGE_LABEL_HEIGHT, EDGE_TEXT, even
from ...scene import Flow, SceneLabel
from ...tensors import Tensors
from ...tree import ROOT
from ...view import View
from ..frame import Frame, frame
from ..placement import Placement
from .arrangement import Arrangement
from .geometry import Geometry, Task, shape
from .levels import Level, Levels
from .ordering import arrange_connected
from .packing import Part, pack
from .problem import Problem, split
from .routes import Placed, join_routes
from .wrapping import wrap


class _Measured(NamedTuple):
    """An open group's inside. `geometry` is None if all of its children are auxiliary."""

    footprints: dict[int, Footprint]
    geometry: Geometry | None
    frame: Frame
    labels: list[tuple[str, list[int]]]


class ForceEngine:
    """Keeps every level, arrangement and geometry that it has made, for identical groups and for later views."""

    def __init__(self, hierarchy: Hierarchy, tensors: Tensors, flow: Flow, seed: int) -> None:
        self.tree, self.flow, self.seed = hierarchy.tree, flow, seed
        self.builder = Levels(hierarchy, tensors)
        self.levels: dict[int, Level] = {}
        self.plans: dict[int, Arrangement] = {}
        self.arranged: dict[Problem, Arrangement] = {}
        self.connected: dict[Problem, Arrangement] = {}
        self.sides: dict[int, int] = {}
        self.shaped: dict[Task, Geometry] = {}

    def place(self, view: View, figures: Figures) -> Placement:
        depth = self.tree.depth.tolist()
        waves = [list(wave) for _, wave in groupby(sorted(sorted(view.opened), key=depth.__getitem__), depth.__getitem__)]
        for wave in waves:
            self._arrange([group for group in wave if group not in self.levels])
        measured: dict[int, _Measured] = {}
        for wave in reversed(waves):
            self._measure(wave, figures, measured)
        return self._assemble(view, measured)

    def _arrange(self, groups: list[int]) -> None:
        for group in groups:
            parent = int(self.tree.parent[group])
            ports = self.builder.ports_of(group, self.levels[parent], self.plans[parent]) if parent in self.plans else []
            level = self.builder.build(group, ports)
            if level.boxes:
                self.plans[group] = self._arrangement(level.problem)
                self.sides.update(zip(level.boxes, self.plans[group].free_side, strict=False))
            self.levels[group] = level

    def _arrangement(self, problem: Problem) -> Arrangement:
        plan = self.arranged.get(problem)
        if plan is None:
            parts = []
            for part, nodes, links in split(problem):
                if part not in self.connected:
                    self.connected[part] = wrap(arrange_connected(part, self.seed))
                parts.append(Part(self.connected[part], nodes, links))
            plan = self.arranged[problem] = pack(problem, parts)
        return plan

    def _measure(self, groups: list[int], figures: Figures, measured: dict[int, _Measured]) -> None:
        for group in groups:
            level = self.levels[group]
            footprints = {
                child: figures.footprint(child, measured[child].frame[:2] if child in measured else None, self.sides.get(child, 0))
                for child in self.tree.nodes[group].children
            }
            numbers, labels = _number_labels(level)
            geometry = None
            if level.boxes:
                task = Task(
                    self.plans[group],
                    tuple([footprints[box] for box in level.boxes]),
                    tuple([index for index, box in enumerate(level.boxes) if box in measured]),
                    tuple([pin for box in level.boxes if box in measured for pin in self._pins(box, measured[box])]),
                    numbers,
                    tuple([even(EDGE_TEXT.fit(text)[1]) for text, _ in labels]),
                )
                geometry = self.shaped.get(task) or self.shaped.setdefault(task, shape(task, self.flow))
            measured[group] = _Measured(footprints, geometry, self._frame(level, geometry, footprints), labels)

    def _pins(self, group: int, inside: _Measured) -> list[tuple[int, bool, float]]:
        """Where the links of the parent's level meet this open group."""
        level, box = self.levels[group], inside.frame
        if inside.geometry is None:
            return []
        return [
            (link, port.is_high, y + box.y - box.height / 2 if self.flow == "right" else x + box.x - box.width / 2)
            for port, (x, y) in zip(level.ports, inside.geometry.centres[len(level.boxes) :], strict=True)
            for link in port.links
        ]

    def _frame(self, level: Level, geometry: Geometry | None, footprints: dict[int, Footprint]) -> Frame:
        aside = [footprints[child] for child in level.aside]
        title = None if level.group == ROOT else self.tree.nodes[level.group].label
        if geometry is None:
            return frame(0.0, 0.0, aside, title)
        ports = zip(level.ports, geometry.centres[len(level.boxes) :], strict=True)
        top = [x for port, (x, _) in ports if self.flow == ("up" if port.is_high else "down")]
        return frame(geometry.width, geometry.height, aside, title, top)

    def _assemble(self, view: View, measured: dict[int, _Measured]) -> Placement:
        root = measured[ROOT].frame
        boxes: dict[int, Box] = {ROOT: (0.0, 0.0, root.width, root.height)}
        placed, labels = [], []
        for group in sorted(measured):
            level, (footprints, geometry, around, _) = self.levels[group], measured[group]
            left, top = boxes[group][:2]
            x, y = left + around.x, top + around.y
            centres = [(left + across, top + down) for across, down in around.aside]
            if geometry is not None:
                centres += [(x + across, y + down) for across, down in geometry.centres]
                placed.append(Placed(level, self.plans[group], geometry, int(self.tree.depth[group]), x, y))
            for child, (across, down) in zip(level.aside + level.boxes, centres, strict=False):
                width, height = footprints[child][:2]
                boxes[child] = (across - width / 2, down - height / 2, width, height)
            if around.heading:
                labels.append(around.heading._replace(x=left + around.heading.x, y=top + around.heading.y))
        xy, start, backward, drawn = join_routes(placed, view.wires, len(self.tree.stripped.edges))
        first_link = 0
        for level, _, geometry, _, x, y in placed:
            for number, across, down in geometry.labels:
                text, links = measured[level.group].labels[number]
                if all(drawn[first_link + link] for link in links):
                    width = even(EDGE_TEXT.fit(text)[1])
                    corner = (x + across - width / 2, y + down - EDGE_LABEL_HEIGHT / 2)
                    labels.append(SceneLabel("shape", text, *corner, width, EDGE_LABEL_HEIGHT))
            first_link += len(level.edges)
        titles = {group: inside.frame.title_offset for group, inside in measured.items()}
        return Placement(root.width, root.height, boxes, titles, self.sides, xy, start, backward, labels)


def _number_labels(level: Level) -> tuple[tuple[int, ...], list[tuple[str, list[int]]]]:
    """Links that carry the same tensors from one node need one label between them."""
    found: dict[tuple[int, str], tuple[int, list[int]]] = {}
    numbers = []
    for index, (link, text) in enumerate(zip(level.problem.links, level.labels, strict=True)):
        number, links = found.setdefault((link.tensors, text), (len(found), [])) if text else (-1, [])
        numbers.append(number)
        links.append(index)
    return tuple(numbers), [(text, links) for (_, text), (_, links) in found.items()]
