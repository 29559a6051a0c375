"""A table as Markdown, LaTeX or CSV, in which users' labels stay text."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

_FORMULA_STARTS = ("=", "+", "-", "@")
_ROWS_ON_A_PAGE = 40
_MARKDOWN_SIGNS = re.compile(r"[\\`*_\[\]<>|&$~^:@]")

_SIGN_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi o pi rho "
    "varsigma sigma tau upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon "
    "Phi Psi Omega epsilon phi pm times leq geq neq approx infty surd rightarrow cdot - mu ell"
)
_SIGNS = "αβγδεζηθικλμνξοπρςστυφχψωΓΔΘΛΞΠΣΥΦΨΩϵϕ±×≤≥≠≈∞√→·−µℓ"
_LATEX = {
    **{
        sign: f"${name}$" if len(name) == 1 else f"$\\{name}$"
        for sign, name in zip(_SIGNS, _SIGN_NAMES.split(), strict=True)
    },
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)),
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # At the start of a row, \\ would take them.
    **{sign: sign for sign in "ßæÆøØœŒłŁ°–—‘’“”…²³¹½€£"},  # LaTeX knows these in any encoding.
    **{sign: f"$_{digit}$" for digit, sign in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\char34}",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


@dataclass(frozen=True)
class Table:
    """Rounded cells for people, and the same numbers in full for programs.

    Attributes:
        records: the rows of the CSV, after its own headings.
        labels: how many columns on the left hold text.
        best: the rows whose first and last cells are bold.
    """

    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    records: Sequence[Sequence[Any]]
    labels: int = 1
    best: frozenset[int] = frozenset()

    def markdown(self) -> str:
        rule = [":--"] * self.labels + ["--:"] * (len(self.headings) - self.labels)
        head, *body = self._escaped(markdown_text, "**{}**")
        lines = [f"| {' | '.join(cells)} |" for cells in [head, rule, *body]]
        return "\n".join([*lines, "", markdown_text(self.caption), ""])

    def latex(self) -> str:
        """A `tabular` with the rules of booktabs, or a `longtable` if it would not fit a page."""
        is_long = len(self.rows) > _ROWS_ON_A_PAGE
        kind = "longtable" if is_long else "tabular"
        columns = "l" * self.labels + "r" * (len(self.headings) - self.labels)
        escaped = self._escaped(latex_text, r"\textbf{{{}}}")
        head, *body = (" & ".join(cells) + r" \\" for cells in escaped)
        lines = [
            f"% {' '.join(self.caption.split())}",
            rf"% Needs \usepackage{{booktabs{',longtable' if is_long else ''}}}",
            rf"\begin{{{kind}}}{{{columns}}}",
            r"\toprule",
            head,
            r"\midrule\endhead" if is_long else r"\midrule",
            *body,
            r"\bottomrule",
            rf"\end{{{kind}}}",
        ]
        return "\n".join(lines) + "\n"

    def csv(self) -> str:
        return csv_text(self.records)

    def _escaped(self, escape: Callable[[str], str], bold: str) -> list[list[str]]:
        rows = [
            [escape(" ".join(cell.split())) for cell in row] for row in [self.headings, *self.rows]
        ]
        for index in self.best:
            row = rows[index + 1]
            row[0], row[-1] = (cell and bold.format(cell) for cell in (row[0], row[-1]))
        return rows


FORMATS = {"markdown": Table.markdown, "csv": Table.csv, "latex": Table.latex}
SUFFIXES = {"markdown": "md", "csv": "csv", "latex": "tex"}


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """Text that a spreadsheet would evaluate gets a leading apostrophe."""

    def inert(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
        return f"'{cell}" if is_formula else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return text.getvalue()


def markdown_text(text: str) -> str:
    return _MARKDOWN_SIGNS.sub(r"\\\g<0>", text)


def latex_text(text: str) -> str:
    """For pdfLaTeX with no package. A character that it cannot set becomes ``[U+4E2D]``."""
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", text)))
    return re.sub(r"([-,])(?=\1)", r"\1{}", escaped)  # Twice over, these make ligatures.


def _latex_character(character: str) -> str:
    if character in _LATEX or " " <= character <= "~":
        return _LATEX.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"
