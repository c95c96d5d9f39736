"""Write a table of text in LaTeX or in Markdown."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

_LATEX_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # Without braces, these could be read as part of \\ or of a ligature.
    **{character: "{" + character + "}" for character in "[*!?"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


@dataclass(frozen=True)
class TextTable:
    """A table whose cells and caption are already escaped."""

    header: list[str]
    body: list[list[str]]
    footer: list[list[str]]
    caption: str


@dataclass(frozen=True)
class Markup:
    """The functions and symbols of one markup language."""

    escape: Callable[[str], str]
    render: Callable[[TextTable], str]
    bold: str  # a template for the % operator
    plus_minus: str
    minus: str
    better: str
    worse: str


def _escape_latex(text: str) -> str:
    one_line = " ".join(str(text).split())
    escaped = one_line.translate(str.maketrans(_LATEX_ESCAPES))
    return re.sub(r"-(?=-)", "-{}", escaped)  # -- would become a dash


def _render_latex(table: TextTable) -> str:
    blocks = [
        "\n".join(" & ".join(row) + r" \\" for row in rows)
        for rows in ([table.header], table.body, table.footer)
        if rows
    ]
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{table.caption}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
        r"\toprule",
        "\n\\midrule\n".join(blocks),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _escape_markdown(text: str) -> str:
    one_line = " ".join(str(text).split())
    return re.sub(r"[\\`*_{}\[\]<>|#&$~]", r"\\\g<0>", one_line)


def _render_markdown(table: TextTable) -> str:
    rule = ["---"] * len(table.header)
    lines = [f"| {' | '.join(row)} |" for row in (table.header, rule, *table.body, *table.footer)]
    return "\n".join([*lines, "", table.caption, ""])


LATEX = Markup(
    _escape_latex,
    _render_latex,
    bold=r"\textbf{%s}",
    plus_minus=r"$\pm$",
    minus="$-$",
    better=r"$\circ$",
    worse=r"$\bullet$",
)
MARKDOWN = Markup(
    _escape_markdown,
    _render_markdown,
    bold="**%s**",
    plus_minus="±",
    minus="−",
    better="◦",
    worse="•",
)
