"""What the value labels of an SPSS or Stata variable mean: which are answers, and their order."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mprank._core.diagnostics import Message
from mprank._core.text import as_text, format_list, normalize_text
from mprank._readers._content import Log, missing_advice

# Labels that mean no answer, in English, German, French, Spanish, Italian, Portuguese and Dutch.
_NO_ANSWER = re.compile(
    r"refus(ed?|al)?( to)?( answer| say| respond)?|(answer|question) refused|rf"
    r"|(declined?|(prefer(s|red)?|(would |i'd )?rather) not|(do|does|did)(n't| not)( want| wish)?)"
    r"( to)? (answer|say|state|respond|disclose)|declined|unable to answer"
    r"|no (answer|response|reply|data|information)( given)?|(item )?non-? ?response|unanswered"
    r"|not (answered|applicable|ascertained|asked|available|recorded|reported|specified|stated)"
    r"( in .*)?|uncodeable|(web )?blank"
    r"|(item|question) not (applicable|asked)|does(n't| not) apply|not in universe|niu"
    r"|inap(plicable)?|iap|nap|n\.?a|(system |user )?missing( values?| data)?|omitted"
    r"|(valid |legitimate )?skip(ped)?( on web)?"
    r"|keine (angabe|antwort)|k\. ?a|(antwort |angabe )?verweigert|trifft nicht zu|nicht erhoben"
    r"|(sans|pas de|non)[ -]réponse|no contesta|sin respuesta|nc|no aplica"
    r"|non risponde|não respond(e|eu)|geen antwoord|weigert|niet van toepassing"
)
# These can also be the middle of a scale, so they mean no answer only beyond its ends.
_DONT_KNOW = re.compile(
    r"(do(es)?n'?t|do(es)? not) (know|remember|recall)|dk|dkna|unknown|not known|not sure|unsure"
    r"|no opinion|undecided|(can('?t|not| not)|(hard|difficult) to) (choose|say|remember|answer)"
    r"|weiss nicht|ne sai[st] pas|nsp|no sabe|ns|non sa|não sabe|weet (het )?niet"
)
_DECISION = re.compile(r"accepted|approved|granted|consented")  # make "Refused" an answer
_CODE_PREFIX = re.compile(r"^(\[-?\d+\]|\(-?\d+\)|-\d+\.?|\d+ ?[.:=-]) ?(?=[^\W\d])")  # "9. DK"
_SPECIAL_CODE = re.compile(r"-\d+|9*[6-9]|7+|8+")  # the codes that surveys keep for no answer
_MOST_UNLABELLED = 10  # points of a scale between its labelled ends
_MOST_NOMINAL = 24  # different values of a nominal variable without labels


class Variable:
    """The values of a variable, its labels by code, and SPSS's level of measurement."""

    def __init__(self, values: pd.Series, labels: dict[Any, str], measure: str | None) -> None:
        self.is_text = pd.api.types.infer_dtype(values) == "string" or any(
            isinstance(code, str) for code in labels
        )
        self.values = values.astype(float) if labels and not self.is_text else values
        self.labels = dict(sorted(labels.items()))
        self.measure = measure

    @cached_property
    def used(self) -> set[Any]:
        return set(self.values.dropna().unique().tolist())

    @property
    def unlabelled(self) -> list[Any]:
        return sorted(self.used - self.labels.keys())

    def codes_named(self, words: Collection[str]) -> list[Any]:
        """The codes that are among the folded words, or whose labels are."""
        codes = self.used | self.labels.keys() if words else ()
        return [
            c
            for c in codes
            if normalize_text(c) in words or normalize_text(self.labels.get(c, c)) in words
        ]

    def remove(self, codes: Collection[Any]) -> None:
        """Make these codes missing."""
        if codes:
            self.values = self.values.mask(self.values.isin(codes))
            self.labels = {code: text for code, text in self.labels.items() if code not in codes}
            self.used -= set(codes)

    def remove_no_answers(self) -> list[str]:
        """Make the codes for no answer missing, and describe those that occurred."""
        if not self.labels:
            return []
        codes = self._no_answers_by_label()
        if not self.is_text:
            codes |= self._negative_no_answers(codes)
        described = [self._describe(code) for code in sorted(codes & self.used)]
        self.remove(codes)
        return described

    def column(self) -> Any:
        """Return a Categorical of the labels in use, or the plain values of a measurement."""
        if self.is_text:
            return self.values.map(lambda code: self.labels.get(code, code))
        is_ordered = not self.why_unordered()
        if is_ordered and not self._is_scale():
            return self.values
        codes = sorted(self.used)
        names = [self.labels.get(code, as_text(code)) for code in codes]
        counts = Counter(names)
        names = [f"{n} ({c:g})" if counts[n] > 1 else n for n, c in zip(names, codes, strict=True)]
        positions = pd.Index(codes, float).get_indexer(self.values.astype(float))
        return pd.Categorical.from_codes(positions, names, ordered=is_ordered)

    def why_unordered(self) -> str:
        """Why the codes are categories with no order, or "" if they are not."""
        if self.is_text or self.measure == "ordinal":
            return ""
        if self.measure == "nominal" and (self._is_scale() or self._has_few_whole_codes()):
            return "is marked as nominal in the file"
        if self._is_scale() and not self.unlabelled and _is_alphabetical(self.labels.values()):
            return "has codes that follow the alphabetical order of its labels"
        return ""

    def warn_of_special_codes(self, log: Log) -> None:
        """Name the codes that may mean no answer, although their labels do not tell."""
        if self.is_text or not self.labels or self.why_unordered():
            return
        if is_scale := self._is_scale():
            codes = _set_apart(sorted(self.used | self.labels.keys()))
        else:  # a label such as "89 or older" states its own value
            codes = [code for code, label in self.labels.items() if as_text(code) not in label]
        if codes := [code for code in codes if code in self.used]:
            log.warnings.append(
                Message(
                    f"Column {self.values.name!r} has {format_list(map(self._describe, codes))}, which was "
                    f"read as a {'grade' if is_scale else 'number'}. If it means no answer, pass ",
                    missing_advice(self.values.name, codes[0]),
                    ".",
                )
            )

    def _has_few_whole_codes(self) -> bool:
        return 0 < len(self.used) <= _MOST_NOMINAL and all(code % 1 == 0 for code in self.used)

    def _is_scale(self) -> bool:
        """A scale labels most of its points, or its ends. An age labels a few special codes."""
        labelled, others = list(self.labels), self.unlabelled if self.labels else []
        if len(others) < len(labelled):
            return True
        if len(labelled) < 2 or len(others) > _MOST_UNLABELLED:
            return False
        return all(labelled[0] < code < labelled[-1] for code in others)

    def _no_answers_by_label(self) -> set[Any]:
        labels = {code: _plain(label) for code, label in self.labels.items()}
        found = {code for code, label in labels.items() if _means_no_answer(label)}
        answers = [labels[code] for code in labels if code not in found]
        if sum(len(label) == 2 for label in answers) > 2:  # among such codes, DK is Denmark
            found = {code for code in found if len(labels[code]) > 2}
        if self.is_text or not answers:
            return found
        codes = sorted(self.used | labels.keys())
        others = [code for code in codes if code not in found]
        for code in found - set(_set_apart(codes)):
            is_inside = others[0] < code < others[-1] and self._is_scale()
            is_middle = is_inside and _DONT_KNOW.fullmatch(labels[code])
            if code >= 0 and (is_middle or _belongs_with(labels[code], answers)):
                found.remove(code)
        return found

    def _negative_no_answers(self, known: set[Any]) -> set[Any]:
        """Negative labelled codes in any language, unless they are part of the scale."""
        negative = {code for code in self.labels if code < 0}
        if not negative or any(code < 0 for code in self.unlabelled):
            return set()
        # All codes below a negative code for no answer are of the same kind.
        found = {code for code in negative if any(code <= other < 0 for other in known)}
        codes = sorted((self.used | self.labels.keys()) - known - found)
        positive = [code for code in codes if code >= 0]
        if len(positive) < 2 or codes[0] == -codes[-1]:
            return found
        # A scale such as -1, 0, 1, 2 goes on below zero in steps of its usual size.
        step = np.median(np.diff(positive)) if self._is_scale() else 0
        lowest = positive[0]
        for code in reversed(codes):
            if 0 < lowest - code <= step:
                lowest = code
        return found | {code for code in codes if code < lowest}

    def _describe(self, code: Any) -> str:
        return f"{as_text(code)} = {self.labels.get(code, '?')}"


def _plain(label: str) -> str:
    """The folded label, without a code before it or a remark such as "(do not read)"."""
    text = _CODE_PREFIX.sub("", normalize_text(label.replace("´", "'").replace("`", "'")))
    return re.sub(r" ?[(\[][^(\[]*[)\]]$|^[(\[].*?[)\]] ", "", text) or text


def _means_no_answer(label: str) -> bool:
    """Whether every part of a label such as "DK/Refused" means no answer."""
    parts = re.split(r" ?[/,;] ?| or | - ", label.replace("n/a", "na"))
    parts = [re.sub(r"^(i |\d+ )|^\W+|\W+$", "", part) for part in parts]
    return all(_NO_ANSWER.fullmatch(part) or _DONT_KNOW.fullmatch(part) for part in parts)


def _belongs_with(label: str, answers: list[str]) -> bool:
    """Whether a label is an answer after all, as "No response" is beside "Partial response"."""
    if label in ("declined", "blank"):
        return True
    if label == "refused":
        return any(map(_DECISION.search, answers))
    stem = label.split()[-1][:4]
    if " " not in label or stem == "know":
        return False
    return any(word[:4] == stem for answer in answers for word in answer.split())


def _is_alphabetical(labels: Collection[str]) -> bool:
    """Whether the codes could come from sorting the labels, as Stata's ``encode`` does."""
    texts = [_CODE_PREFIX.sub("", label) for label in labels]
    numbers = [float(found[1]) for text in texts if (found := re.match(r"\W*(\d+)", text))]
    if len(numbers) == len(texts) and numbers == sorted(set(numbers)):
        return False  # "18-29" and "30-44" are in order by value too
    return len(texts) > 1 and texts in (sorted(texts), sorted(texts, key=str.casefold))


def _set_apart(codes: list[Any]) -> list[Any]:
    """Codes such as -9 or 99 that stand apart from the consecutive codes of a scale."""
    run = max(np.split(codes, np.flatnonzero(np.diff(codes) > 1) + 1), key=len)
    apart = [code for code in codes if code not in run or (code < 0 and run[-1] > -run[0])]
    return [c for c in apart if len(run) > 1 and is_no_answer_code(c)]


def is_no_answer_code(value: float) -> bool:
    """Whether surveys commonly use this number for no answer, as with -1, 9, 77 or 998."""
    return bool(_SPECIAL_CODE.fullmatch(as_text(float(value))))
