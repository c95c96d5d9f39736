"""Wording numbers and messages for the page and the record."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from mprank._core.diagnostics import Message, Option, for_shell, message_of
from mprank._core.text import MISSING, clean_text, format_cell
from mprank._readers import Source
from mprank.report._training import Training

Interface = Literal["python", "shell", "notebook"]

NOT_SHOWN = "[not shown]"


def word_for(interface: Interface, text: str) -> str:
    """Word a message's options as they are typed in the interface that made the report."""
    if interface == "shell":
        return for_shell(text)
    if interface == "python":
        return str(message_of(text))
    parts = message_of(text).parts
    return "".join(_for_notebook(p) if isinstance(p, Option) else p for p in parts)


def _for_notebook(option: Option) -> str:
    """Both as a line of the notebook's parameter cell, and as an argument of papermill."""
    if option.value is None:
        return option.name
    value = option.for_shell().partition(" ")[2]
    return f"{option.for_python()} (with papermill, -r {option.name} {value})"


def join_lines(lines: Iterable[str]) -> Message:
    """Join messages with line breaks, and keep their options."""
    parts = [part for line in lines for part in ("\n", line)]
    return Message(*parts[1:])


def format_percent(share: float) -> str:
    """A whole percentage, which is never rounded to 0% or 100%."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def format_count(count: float) -> str:
    """A whole number. A sum of weights is never rounded to 0."""
    return "<1" if 0 < count <= 0.5 else f"{count:,.0f}"


def format_interval(low: float, high: float, null: float = 0, sign: str = "") -> str:
    """An interval, with enough decimals to show on which side of ``null`` its ends lie."""
    digits = 3
    while digits < 8 and any(end != null == round(end, digits) for end in (low, high)):
        digits += 1
    return f"{low:{sign}.{digits}f} to {high:{sign}.{digits}f}"


class Redactor:
    """Removes private cells from the messages that the page and the record hold.

    A warning quotes the cell that it is about. That helps in the terminal, but the page may be
    passed on. A cell is private if its column is not learnt from, or if it is a text that occurs
    once.
    """

    def __init__(self, sources: Iterable[Source], training: Training, messages: list[str]) -> None:
        public = {*MISSING, *training.rows.classes}
        public.update(level for levels in training.schema.levels.values() for level in levels)
        private = set()
        all_text = "\n".join(messages)
        for source in sources:
            public.update(source.cells.columns)
            features = training.schema.find(source.cells)
            used = {*features.values(), training.named["target"]}
            numeric = [features[name] for name in features if name not in training.schema.levels]
            for name, column in source.cells.drop(columns=numeric).items():
                counts = column.value_counts()
                cells = counts.index[counts == 1] if name in used else counts.index
                for text in map(clean_text, cells.tolist()):
                    if format_cell(text) in all_text or repr(text) in all_text:
                        private.add(text)
        quoted = {form for cell in private - public for form in (format_cell(cell), repr(cell))}
        self._quoted = sorted(quoted, key=len, reverse=True)

    def __call__(self, text: str) -> Message:
        """The message without private cells. An option that advises one loses its value."""
        parts: list[str | Option] = []
        for part in message_of(text).parts:
            if not isinstance(part, Option):
                for cell in self._quoted:
                    part = part.replace(cell, NOT_SHOWN)
            elif any(cell in repr(part.value) for cell in self._quoted):
                part = Option(part.name)
            parts.append(part)
        return Message(*parts)
