"""Results for people to read. Each function takes a mapping from label to `Result`."""

from jaxbandits.report.plots import plot_regret, save_regret_plot
from jaxbandits.report.summary import summary_csv
from jaxbandits.report.table import print_regret_table

__all__ = ["plot_regret", "print_regret_table", "save_regret_plot", "summary_csv"]
