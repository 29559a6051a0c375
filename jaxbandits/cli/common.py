"""What the commands share: messages, exit statuses and options."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from jaxbandits.errors import InputError

BAD_INPUT = 2
CANNOT_WRITE = 1
INTERRUPTED = 130

Plugins = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE.py", help="Run this file, to register your own parts."),
]


@contextmanager
def without_tracebacks(recovery: str = "") -> Iterator[None]:
    """End with one message and an exit status where the fault is not the program's.

    `recovery` says how to go on after an interruption or a failed write.
    """
    try:
        yield
    except InputError as error:
        tell(f"Error: {error}")
        raise typer.Exit(BAD_INPUT) from None
    except OSError as error:
        tell(f"Error: {error}. {recovery}".rstrip())
        raise typer.Exit(CANNOT_WRITE) from None
    except KeyboardInterrupt:
        tell(f"Interrupted. {recovery}".rstrip())
        raise typer.Exit(INTERRUPTED) from None


def tell(message: str) -> None:
    """Print to standard error, which leaves standard output to the results."""
    typer.echo(message, err=True)
