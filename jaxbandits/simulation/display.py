"""Numbers and small tables for people to read."""

import math
from collections.abc import Iterable, Sequence
from html import escape


def with_error(value: float, stderr: float = math.nan) -> str:
    """The value, to two digits of its standard error if it has one beyond rounding noise."""
    if not (math.isfinite(stderr) and stderr > 1e-9 * abs(value)):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
    decimals = max(0, 1 - math.floor(math.log10(stderr)))
    return f"{value:,.{decimals}f} ± {stderr:,.{decimals}f}"


def html_table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table for a notebook. Its classes keep MathJax from reading dollar signs."""

    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row("td", cells) for cells in rows)
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(title)}</p>'
        f"<table><thead>{row('th', headings)}</thead><tbody>{body}</tbody></table></div>"
    )
