"""The style, tables, sliders and source listings of the book's pages.

They are in the package so that a downloaded chapter runs anywhere.
"""

from __future__ import annotations

import base64
import html
import inspect
import io
import pkgutil
import re
import textwrap
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, TypeVar

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure

from mprank.datasets import REGISTRY
from mprank.plots import method_color, method_label
from mprank.rankers import METHODS

if TYPE_CHECKING:
    from IPython.display import HTML, Code
    from pandas.io.formats.style import Styler

T = TypeVar("T")

__all__ = ["METRIC_COLORS", "color", "label", "setup", "slider", "source", "table"]

#: The colour of each of the three indices.
METRIC_COLORS = {"C": "#222222", "U": "#0072B2", "W": "#CC3311"}
_LABELS = {name: entry["title"] for name, entry in REGISTRY.items()}
_LABELS |= {name: method_label(name) for name in METHODS}
_SHOW_FRAME = (
    "const box = this.closest('.slider'), frames = box.querySelectorAll('img');"
    "frames.forEach((frame, i) => frame.style.display = i == this.value ? 'block' : 'none');"
    "const value = frames[this.value].dataset.value;"
    "box.querySelector('output').textContent = value;"
    "this.setAttribute('aria-valuetext', value);"
)


def setup() -> None:
    """Set the book's figure style.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from mprank.book import setup
    >>> with plt.rc_context():
    ...     setup()
    """
    plt.rcParams.update(
        {
            "figure.figsize": (7, 3.6),
            "figure.dpi": 110,
            "figure.facecolor": "white",  # transparent figures turn grey in dark mode
            "figure.constrained_layout.use": True,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlesize": "medium",
            "legend.frameon": False,
        }
    )


def label(name: str) -> str:
    """Return the display name of a data set or method.

    Examples
    --------
    >>> from mprank.book import label
    >>> label("frank_hall"), label("cpu_act")
    ('F&H', 'CPU Act')
    """
    return _LABELS.get(name, name)


def color(name: str) -> str:
    """Return a method's colour, given its name or its label.

    Examples
    --------
    >>> from mprank.book import color
    >>> color("frank_hall") == color("F&H")
    True
    """
    return method_color(name)


def table(frame: pd.DataFrame, digits: int = 4) -> Styler:
    """Return a table for display, with display names and a fixed number of digits.

    Examples
    --------
    >>> import pandas as pd
    >>> from mprank.book import table
    >>> "0.50" in table(pd.DataFrame({"lpc_u": [0.5]}), digits=2).to_html()
    True
    """
    frame = frame.rename(index=_LABELS, columns=_LABELS)
    if (frame.index.name, frame.columns.name) == ("dataset", "method"):
        # The labels make these two axis names redundant.
        frame = frame.rename_axis(index=None, columns=None)
    styler = frame.style
    styler.format(precision=digits, na_rep="–", escape="html")
    styler.format_index(escape="html", axis=0).format_index(escape="html", axis=1)
    return styler.set_table_attributes('class="dataframe"')


def source(function: Callable[..., object] | str, *, docstring: bool = False) -> Code:
    """Return the source code of a function or class, for display.

    Parameters
    ----------
    function : callable or str
        The object, or its dotted name, such as "mprank.metrics.c_index".
    docstring : bool, default=False
        Whether to keep the docstrings.

    Examples
    --------
    >>> from mprank.book import label, source
    >>> source(label).data.splitlines()[0]
    'def label(name: str) -> str:'
    >>> source("mprank.book.label").data == source(label).data
    True
    """
    from IPython.display import Code

    target = pkgutil.resolve_name(function) if isinstance(function, str) else function
    text = textwrap.dedent(inspect.getsource(target))
    if not docstring:
        text = re.sub(r'\n *r?""".*?"""(?=\n)', "", text, flags=re.S)
    return Code(text, language="python")


def slider(draw: Callable[[T], Figure], values: Iterable[T], name: str, alt: str) -> HTML:
    """Return a slider over figures drawn in advance, which needs no kernel and no network.

    Parameters
    ----------
    draw : callable
        Returns the figure for one value. Keep its axis limits fixed.
    values : iterable
    name : str
        What the slider sets.
    alt : str
        A description of the figure, for readers who cannot see it.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> from mprank.book import slider
    >>> slider(lambda x: plt.figure(), [1, 2], "x", "An empty figure").data.count("<img")
    2
    """
    from IPython.display import HTML

    name = html.escape(name)
    captions = []
    frames = []
    for index, value in enumerate(values):
        caption = html.escape(f"{value:.3g}" if isinstance(value, float) else str(value))
        display = "block" if index == 0 else "none"
        captions.append(caption)
        frames.append(
            f'<img src="data:image/png;base64,{_base64_png(draw(value))}" data-value="{caption}" '
            f'alt="{html.escape(alt)} ({name}: {caption})" '
            f'style="max-width:100%;display:{display}">'
        )
    return HTML(
        f'<div class="slider">{"".join(frames)}<label style="display:block">'
        f'{name}: <output aria-hidden="true">{captions[0]}</output>'
        f'<input type="range" min="0" max="{len(frames) - 1}" value="0" autocomplete="off" '
        f'aria-label="{name}" aria-valuetext="{captions[0]}" '
        f'style="display:block;width:100%" oninput="{_SHOW_FRAME}"></label></div>'
    )


def _base64_png(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100, facecolor="white")
    plt.close(figure)
    return base64.b64encode(buffer.getvalue()).decode()
