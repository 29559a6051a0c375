"""`jaxbandits merge`."""

from pathlib import Path
from typing import Annotated

import typer

from jaxbandits.cli.common import Out, stopping_on_signals, without_tracebacks
from jaxbandits.cli.summary import summarise
from jaxbandits.study.merging import merged

_RECOVERY = "The shards are unchanged; repeat the command."


def merge(
    shards: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Every shard's folder.")],
    out: Out,
) -> None:
    """Join the folders of `run --shard I/N`, and print the study's regret."""
    with without_tracebacks(_RECOVERY), stopping_on_signals(), merged(shards, out) as folder:
        summarise(folder)
