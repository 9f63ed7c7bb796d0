"""The `flowscope` command."""

from __future__ import annotations

import json
import logging
import math
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from . import __version__

BAD_INPUT = 2
INTERRUPTED = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="flowscope", message="%(prog)s %(version)s")
def flowscope() -> None:
    """Draw a machine-learning model's graph, or run it."""


_select = click.option("--select", metavar="NAME", help="A SavedModel's signature, or a log directory's run or graph.")


@flowscope.command()
@click.argument("file")
@_select
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def info(file: str, select: str | None, as_json: bool) -> None:
    """Count the nodes and edges in FILE, and list the graphs that it holds."""
    import flowscope as fs

    from .layout.text import printable

    found = fs.info(file, select=select)
    click.echo(json.dumps(vars(found), indent=2) if as_json else "\n".join(map(printable, str(found).split("\n"))))


@flowscope.command()
@click.argument("file", required=False)
@_select
@click.option(
    "-o", "--output", required=True, metavar="OUT", help="The file to write: .svg, .png, .pdf, .json, .dot or .html."
)
@click.option("--example", metavar="NAME", help="Draw a bundled graph in place of FILE: cifar10.")
@click.option("--depth", default="1", metavar="N|all", help="How many levels to show. The default is 1.")
@click.option("--expand", multiple=True, metavar="ID", help="Also open this group. Can be repeated.")
@click.option("--engine", metavar="force|free|dot", help="What places the nodes. The default is force.")
@click.option("--flow", metavar="up|down|right", help="The direction in which data flows. The default is up.")
@click.option(
    "--without",
    multiple=True,
    metavar="STAGE,...",
    help="Skip stages: strip, group, infer, templates, series, extract.",
)
@click.option("--color", metavar="MODE", help="What colours show: structure (the default), device, op_type or none.")
@click.option("--seed", type=int, metavar="N", help="Another seed than 0 may give another left-to-right order.")
@click.option("--aside", multiple=True, metavar="ID", help="Move this node to the auxiliary column. Can be repeated.")
@click.option("--keep", multiple=True, metavar="ID", help="Keep this node in the main graph. Can be repeated.")
@click.option(
    "--regroup", nargs=2, multiple=True, metavar="REGEX SCOPE", help="Put matching ops in this scope. Can be repeated."
)
@click.option("--ungroup", multiple=True, metavar="ID", help="Show this series as its members. Can be repeated.")
@click.option("--view", metavar="FILE", help="Start from a view that the viewer saved.")
@click.option("--legend", is_flag=True, help="Explain the marks below the picture.")
@click.option("--dpi", type=float, metavar="N", help="A PNG's resolution. The default is 150, or less if it is huge.")
def draw(
    file: str | None,
    output: str,
    example: str | None,
    depth: str,
    without: Sequence[str],
    dpi: float | None,
    **rest: Any,
) -> None:
    """Draw the graph in FILE.

    FILE is a TensorFlow graph, SavedModel or log directory, an ONNX, Keras or torch.export model, DOT or GraphML.
    """
    import flowscope as fs

    from .diagram import SUFFIXES
    from .render.files import output_suffix

    if (file is None) == (example is None):
        raise click.UsageError("give either a FILE or --example")
    output_suffix(output, SUFFIXES)
    levels: Any = int(depth) if depth.isdecimal() else depth
    stages = [stage.strip() for listed in without for stage in listed.split(",") if stage.strip()]
    source = fs.example(example) if example is not None else str(file)
    rest["regroup"] = dict(rest["regroup"]) or None
    fs.draw(source, depth=levels, without=stages, **rest).save(output, dpi=dpi)


@flowscope.command()
@click.argument("file")
@_select
@click.option("--feed", multiple=True, metavar="NAME=FILE.npy", help="A tensor's value. Can be repeated.")
@click.option("--fetch", multiple=True, metavar="NAME", help="A tensor to compute. By default, the model's outputs.")
@click.option("--init", multiple=True, metavar="OP", help="Run this op first. By default, one named init.")
@click.option("--train", metavar="OP", help="Then run this op, before the fetches.")
@click.option("--steps", type=click.IntRange(0), metavar="N", help="How often to run it. The default is 1.")
@click.option("-o", "--output", metavar="OUT.npz", help="Write the fetched arrays to this file, under their names.")
def run(
    file: str,
    select: str | None,
    feed: Sequence[str],
    fetch: Sequence[str],
    init: Sequence[str],
    train: str | None,
    steps: int | None,
    output: str | None,
) -> None:
    """Run the TensorFlow or ONNX graph in FILE, and show what it computes."""
    import flowscope as fs

    from . import running
    from .layout.text import printable

    if steps is not None and train is None:
        raise click.UsageError("--steps needs --train")
    if output is not None and not output.lower().endswith(".npz"):
        raise click.UsageError(f"the output must be a .npz file, not {output}")
    feeds, graph = running.read_feeds(feed), fs.load(file, select=select)
    values = running.run(graph, feeds, fetch or running.outputs_of(graph), init, train, 1 if steps is None else steps)
    if output is not None:
        running.write_arrays(output, values)
    for name, value in values.items():
        click.echo(printable(running.described(name, value)))


@flowscope.command()
@click.argument("file", required=False)
@click.option("--logdir", metavar="DIR", help="A folder of event files. Each folder in it that has some is a run.")
@click.option("--event_file", metavar="FILE", help="One event file.")
@_select
@click.option("--port", default=6006, type=click.IntRange(0, 65535), metavar="N", help="The default is 6006. 0 is any.")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Where to listen. The default is loopback.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="Also answer to this name, as behind a proxy.")
@click.option(
    "--reload_interval",
    default=5.0,
    type=click.FloatRange(0, 86400),
    metavar="SECONDS",
    help="How often to look for new events. The default is 5, and 0 is never.",
)
def serve(file: str | None, logdir: str | None, event_file: str | None, **rest: Any) -> None:
    """Explore the graph in FILE, or logged graphs and data, in a browser."""
    from .server.serving import serve_until_interrupted

    if math.isnan(rest["reload_interval"]):
        raise click.UsageError("--reload_interval must be a number of seconds")
    given = [path for path in (file, logdir, event_file) if path is not None]
    if len(given) != 1:
        raise click.UsageError("give one of FILE, --logdir and --event_file")
    serve_until_interrupted(given[0], is_log=file is None, announce=click.echo, **rest)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command. Bad input ends in one line on stderr and exit status 2."""
    logging.basicConfig(format="flowscope: %(message)s")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            status = flowscope.main(arguments, "flowscope", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = BAD_INPUT
    except click.ClickException as error:
        _say(f"error: {error.format_message()}")
        status = BAD_INPUT
    except click.Abort:
        status = INTERRUPTED
    except Exception as error:
        from .graph import FlowscopeError

        if not isinstance(error, FlowscopeError):
            raise
        _say(f"error: {error}")
        status = BAD_INPUT
    sys.exit(status or 0)


def _say(message: str) -> None:
    click.echo(f"flowscope: {' '.join(message.splitlines())}", err=True)
