"""How `run` and `merge` end."""

from rich.console import Console

from jaxbandits.cli.common import tell
from jaxbandits.errors import UndefinedError
from jaxbandits.report import print_regret_table, save_regret_plot, summary_csv
from jaxbandits.report.measures import measures_csv, print_measures
from jaxbandits.study import load
from jaxbandits.study.folder import MEASURES, PLOT, SUMMARY, OutputFolder


def summarise(folder: OutputFolder) -> None:
    """Write the summary and the plot, and print the table, from what the folder really holds."""
    results = load(folder.path, summary_only=True)
    with folder.writing(SUMMARY) as file:
        file.write(summary_csv(results, results.swept).encode())
    with folder.writing(PLOT) as file:
        save_regret_plot(results, file, bound=results.lower_bound)
    tell(f"Saved {SUMMARY}, {PLOT} and the results for jb.load in {folder.path}\n")
    print_regret_table(results, Console())
    try:
        figures = results.figures()
    except UndefinedError as error:
        tell(str(error))
        return
    if figures:
        with folder.writing(MEASURES) as file:
            file.write(measures_csv(figures).encode())
        Console().print()
        print_measures(figures, Console())
