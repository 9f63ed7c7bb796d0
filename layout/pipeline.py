"""The stages in order."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

from flowscope.graph import Graph, OptionError
from flowscope.graph.errors import check_choice

from .hierarchy import Hierarchy
from .stages.extraction import ExtractOptions, extract
from .stages.grouping import GroupOptions, group
from .stages.series import SeriesOptions, fold_series
from .stages.stripping import StripOptions, strip
from .stages.templates import TemplateOptions, find_templates

STAGES = ("strip", "group", "infer", "templates", "series", "extract")


@dataclass(frozen=True)
class Options:
    """The thresholds of each stage before placing."""

    strip: StripOptions = StripOptions()
    group: GroupOptions = GroupOptions()
    templates: TemplateOptions = TemplateOptions()
    series: SeriesOptions = SeriesOptions()
    extract: ExtractOptions = ExtractOptions()


def organise(graph: Graph, options: Options = Options(), without: Collection[str] = ()) -> Hierarchy:
    """Run every stage but placing, and but those named in `without`."""
    for stage in without:
        check_choice("stage", stage, STAGES)
    if "extract" in without and options.extract.aside:
        raise OptionError("nodes cannot be moved aside without the extract stage")
    stripped = strip(graph, StripOptions(constants=False, logs=False) if "strip" in without else options.strip)
    hierarchy = group(stripped, replace(options.group, scopes=False) if "group" in without else options.group)
    if "templates" not in without:
        hierarchy = find_templates(hierarchy, options.templates)
    if "series" not in without:
        hierarchy = fold_series(hierarchy, options.series)
    if "extract" not in without:
        hierarchy = extract(hierarchy, options.extract)
    return hierarchy
