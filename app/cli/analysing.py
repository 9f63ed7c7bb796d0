"""The commands that analyse a graph without running it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

import flowscope as fs

from . import shared


@click.command()
@click.argument("file")
@shared.select
@shared.sizes
@click.option("--fetch", multiple=True, metavar="NAME", help="Take this tensor for an output. Can be repeated.")
@click.option("--analyse/--no-analyse", default=None, help="Go beyond the counts. By default, up to 100,000 ops.")
@shared.as_json
@shared.picture
@shared.looks
def info(
    file: str,
    select: str | None,
    batch: int | None,
    shape: Sequence[str],
    fetch: Sequence[str],
    analyse: bool | None,
    as_json: bool,
    output: str | None,
    **looks: Any,
) -> None:
    """Say what FILE holds: its size, inputs, outputs, parameters, FLOPs and structure."""
    shared.check_outputs([output])
    shapes, analyse = shared.shapes_in(shape), True if output else analyse
    found = fs.info(file, select=select, batch=batch, shapes=shapes, outputs=fetch or None, analyse=analyse)
    shared.tell(found, as_json, output, looks)


@click.command()
@click.argument("file")
@shared.select
@click.option("--scope", multiple=True, metavar="OPS", help="Keep just these groups or ops.")
@click.option("--around", multiple=True, metavar="OPS", help="Keep these ops and their neighbours.")
@click.option("--hops", type=click.IntRange(0), default=1, metavar="N", help="How far around. The default is 1.")
@click.option("--feeding", multiple=True, metavar="OPS", help="Keep all that these tensors or ops depend on.")
@click.option("--between", nargs=2, metavar="OPS OPS", help="Keep the paths between the two.")
@shared.as_json
@shared.picture
@shared.looks
def focus(file: str, select: str | None, hops: int, as_json: bool, output: str | None, **rest: Any) -> None:
    """List or draw one part of the graph in FILE.

    OPS is a name, a group's id, a pattern such as 'conv*/Relu', 're:' and a regular expression, or 'type:Conv2D'.
    """
    shared.check_outputs([output])
    ways = {name: rest.pop(name) or None for name in ("scope", "around", "feeding", "between")}
    shared.tell(fs.focus(file, select=select, hops=hops, **ways), as_json, output, rest)


@click.command()
@click.argument("old")
@click.argument("new")
@shared.select
@click.option("--ignore-weights", is_flag=True, help="Other values in an array of floats are no change.")
@shared.as_json
@shared.picture
@shared.looks
def diff(
    old: str, new: str, select: str | None, ignore_weights: bool, as_json: bool, output: str | None, **looks: Any
) -> int:
    """List the ops that were added, removed and changed from OLD to NEW. Exits with 1 if there are any."""
    shared.check_outputs([output])
    found = fs.diff(old, new, weights=not ignore_weights, select=select)
    shared.tell(found, as_json, output, looks)
    return shared.FOUND if found else 0


@click.command()
@click.argument("log")
@shared.select
@click.option("--tag", metavar="TAG", help="The one given to add_run_metadata. By default, the last.")
@click.option("--trace", metavar="OUT.json", help="Also write a Chrome trace.")
@shared.as_json
@shared.picture
@shared.looks
def profile(
    log: str, select: str | None, tag: str | None, trace: str | None, as_json: bool, output: str | None, **looks: Any
) -> None:
    """Show the timings that TensorFlow logged to the folder or event file LOG. For a model, see run --profile."""
    shared.check_outputs([output])
    if trace is not None and not trace.lower().endswith(".json"):
        raise click.UsageError(f"the trace must be a .json file, not {trace}")
    found = fs.read_profile(log, tag=tag, select=select)
    if trace is not None:
        found.save(trace)
    shared.tell(found, as_json, output, looks)


COMMANDS = (info, focus, diff, profile)
