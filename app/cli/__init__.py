"""The `flowscope` command."""

from __future__ import annotations

import logging
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import click

from .. import __version__
from . import analysing, drawing, running

BAD_INPUT = 2
INTERRUPTED = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="flowscope", message="%(prog)s %(version)s")
def flowscope() -> None:
    """Draw a machine-learning model's graph, analyse it, or run it."""


for _command in (*drawing.COMMANDS, *analysing.COMMANDS, running.run):
    flowscope.add_command(_command)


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
        from ..graph import FlowscopeError

        if not isinstance(error, FlowscopeError):
            raise
        _say(f"error: {error}")
        status = BAD_INPUT
    sys.exit(status or 0)


def _say(message: str) -> None:
    click.echo(f"flowscope: {' '.join(message.splitlines())}", err=True)
