"""`jaxbandits list`."""

from rich.console import Console

from jaxbandits.cli.common import Plugins, without_tracebacks
from jaxbandits.report.catalogue import print_catalogue
from jaxbandits.study.plugins import load_plugins


def list_names(plugins: Plugins = None) -> None:
    """List the policies, arms and objectives, with their parameters."""
    with without_tracebacks():
        load_plugins(plugins or [])
    print_catalogue(Console())
