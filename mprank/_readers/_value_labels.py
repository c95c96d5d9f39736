"""Interpreting SPSS and Stata value labels: which codes are answers, and if they are ordered."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mprank._core.text import as_text, format_list, normalize_text
from mprank._readers._messages import Log, missing_advice

# A number, or a string in a text variable. One variable never has both, which a union cannot say.
Code = Any

# Labels that mean no answer, in English, German, French, Spanish, Italian, Portuguese and Dutch.
_NO_ANSWER_LABEL = re.compile(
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
_DONT_KNOW_LABEL = re.compile(
    r"(do(es)?n'?t|do(es)? not) (know|remember|recall)|dk|dkna|unknown|not known|not sure|unsure"
    r"|no opinion|undecided|(can('?t|not| not)|(hard|difficult) to) (choose|say|remember|answer)"
    r"|weiss nicht|ne sai[st] pas|nsp|no sabe|ns|non sa|não sabe|weet (het )?niet"
)
_NO_ANSWER_CODE = re.compile(r"-\d+|9*[6-9]|7+|8+")
_DECISION = re.compile(r"accepted|approved|granted|consented")  # beside these, "Refused" is valid
_CODE_PREFIX = re.compile(r"^(\[-?\d+\]|\(-?\d+\)|-\d+\.?|\d+ ?[.:=-]) ?(?=[^\W\d])")  # "9. DK"
_MAX_UNLABELLED = 10  # points of a scale between its labelled ends
_MAX_NOMINAL_CODES = 24  # unique values of a nominal variable without labels


def is_no_answer_code(value: float) -> bool:
    """Whether surveys commonly use this number for no answer, as with -1, 9, 77 or 998."""
    return bool(_NO_ANSWER_CODE.fullmatch(as_text(float(value))))


class Variable:
    """The values of a variable, its labels by code, and SPSS's level of measurement."""

    def __init__(self, values: pd.Series, labels: dict[Code, str], measure: str | None) -> None:
        has_text_codes = any(isinstance(code, str) for code in labels)
        self.is_text = has_text_codes or pd.api.types.infer_dtype(values) == "string"
        self.values = values.astype(float) if labels and not self.is_text else values
        self.labels = dict(sorted(labels.items()))
        self.measure = measure

    @cached_property
    def observed(self) -> set[Code]:
        """The codes that occur in the rows."""
        return set(self.values.dropna().unique().tolist())

    @property
    def codes(self) -> list[Code]:
        """The observed and the labelled codes, sorted."""
        return sorted(self.observed | self.labels.keys())

    @property
    def unlabelled(self) -> set[Code]:
        """The observed codes without a label."""
        return self.observed - self.labels.keys()

    def find_codes(self, spellings: Collection[str]) -> list[Code]:
        """The codes whose value or label is among the normalised spellings."""
        if not spellings:
            return []
        return [
            code
            for code in self.observed | self.labels.keys()
            if normalize_text(code) in spellings
            or normalize_text(self.labels.get(code, code)) in spellings
        ]

    def remove(self, codes: Collection[Code]) -> None:
        """Make these codes missing."""
        if codes:
            self.values = self.values.mask(self.values.isin(codes))
            self.labels = {code: text for code, text in self.labels.items() if code not in codes}
            self.observed -= set(codes)

    def remove_no_answers(self) -> list[str]:
        """Make the codes for no answer missing, and return descriptions of the observed ones."""
        if not self.labels:
            return []
        codes = self._no_answers_by_label()
        if not self.is_text:
            codes |= self._negative_no_answers(codes)
        descriptions = [self._describe(code) for code in sorted(codes & self.observed)]
        self.remove(codes)
        return descriptions

    def to_column(self) -> pd.Series | pd.Categorical:
        """Return a Categorical of the observed labels, or the plain values of a measurement."""
        if self.is_text:
            return self.values.map(lambda code: self.labels.get(code, code))
        is_ordered = not self.why_unordered()
        if is_ordered and not self._is_scale():
            return self.values
        codes = sorted(self.observed)
        labels = [self.labels.get(code, as_text(code)) for code in codes]
        counts = Counter(labels)
        categories = [
            f"{label} ({code:g})" if counts[label] > 1 else label
            for label, code in zip(labels, codes, strict=True)
        ]
        positions = pd.Index(codes, float).get_indexer(self.values.astype(float))
        return pd.Categorical.from_codes(positions, categories, ordered=is_ordered)

    def why_unordered(self) -> str:
        """The reason why the codes are unordered categories, or "" if they are not."""
        if self.is_text or self.measure == "ordinal":
            return ""
        if self.measure == "nominal" and (self._is_scale() or self._has_few_integer_codes()):
            return "is marked as nominal in the file"
        if self._is_scale() and not self.unlabelled and _is_alphabetical(self.labels.values()):
            return "has codes that follow the alphabetical order of its labels"
        return ""

    def warn_of_special_codes(self, log: Log) -> None:
        """Warn about codes that may mean no answer, although their labels do not say so."""
        if self.is_text or not self.labels or self.why_unordered():
            return
        if self._is_scale():
            kind = "grade"
            codes = _codes_outside_scale(self.codes)
        else:
            kind = "number"
            # A label that contains its own code, such as "89 or older", marks a real value.
            codes = [code for code, label in self.labels.items() if as_text(code) not in label]
        codes = [code for code in codes if code in self.observed]
        if codes:
            log.add_warning(
                f"Column {self.values.name!r} has {format_list(map(self._describe, codes))}, "
                f"which was read as a {kind}. If it means no answer, pass ",
                missing_advice(self.values.name, codes[0]),
                ".",
            )

    def _has_few_integer_codes(self) -> bool:
        is_few = 0 < len(self.observed) <= _MAX_NOMINAL_CODES
        return is_few and all(code % 1 == 0 for code in self.observed)

    def _is_scale(self) -> bool:
        """Whether most codes or both ends are labelled. A measurement has only a few labels."""
        if not self.labels:
            return False
        unlabelled = self.unlabelled
        if len(unlabelled) < len(self.labels):
            return True
        if len(self.labels) < 2 or len(unlabelled) > _MAX_UNLABELLED:
            return False
        return all(min(self.labels) < code < max(self.labels) for code in unlabelled)

    def _no_answers_by_label(self) -> set[Code]:
        labels = {code: _simplify_label(label) for code, label in self.labels.items()}
        no_answers = {code for code, label in labels.items() if _is_no_answer_label(label)}
        answers = [label for code, label in labels.items() if code not in no_answers]
        if sum(len(label) == 2 for label in answers) > 2:  # among country codes, DK is Denmark
            no_answers = {code for code in no_answers if len(labels[code]) > 2}
        if self.is_text or not answers:
            return no_answers
        valid = [code for code in self.codes if code not in no_answers]
        for code in no_answers - set(_codes_outside_scale(self.codes)):
            is_inside = valid[0] < code < valid[-1] and self._is_scale()
            is_midpoint = is_inside and _DONT_KNOW_LABEL.fullmatch(labels[code])
            if code >= 0 and (is_midpoint or _is_related_answer(labels[code], answers)):
                no_answers.remove(code)
        return no_answers

    def _negative_no_answers(self, by_label: set[Code]) -> set[Code]:
        """Negative codes with labels in any language, unless they are part of the scale."""
        negative = {code for code in self.labels if code < 0}
        if not negative or any(code < 0 for code in self.unlabelled):
            return set()
        # Every code below a negative code for no answer also means no answer.
        no_answers = {code for code in negative if any(code <= other < 0 for other in by_label)}
        codes = [code for code in self.codes if code not in by_label and code not in no_answers]
        non_negative = [code for code in codes if code >= 0]
        if len(non_negative) < 2 or codes[0] == -codes[-1]:  # a symmetric scale
            return no_answers
        # A scale such as -1, 0, 1, 2 continues below zero in steps of its usual size.
        step = np.median(np.diff(non_negative)) if self._is_scale() else 0
        lowest = non_negative[0]
        for code in reversed(codes):
            if 0 < lowest - code <= step:
                lowest = code
        return no_answers | {code for code in codes if code < lowest}

    def _describe(self, code: Code) -> str:
        return f"{as_text(code)} = {self.labels.get(code, '?')}"


def _simplify_label(label: str) -> str:
    """Normalise a label, and remove a leading code or a remark such as "(do not read)"."""
    text = normalize_text(label.replace("´", "'").replace("`", "'"))
    text = _CODE_PREFIX.sub("", text)
    return re.sub(r" ?[(\[][^(\[]*[)\]]$|^[(\[].*?[)\]] ", "", text) or text


def _is_no_answer_label(label: str) -> bool:
    """Whether every part of a simplified label such as "dk/refused" means no answer."""
    parts = re.split(r" ?[/,;] ?| or | - ", label.replace("n/a", "na"))
    parts = [re.sub(r"^(i |\d+ )|^\W+|\W+$", "", part) for part in parts]
    return all(
        _NO_ANSWER_LABEL.fullmatch(part) or _DONT_KNOW_LABEL.fullmatch(part) for part in parts
    )


def _is_related_answer(label: str, answers: list[str]) -> bool:
    """Whether a label is a valid answer here, as "No response" is beside "Partial response"."""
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
    matches = [re.match(r"\W*(\d+)", text) for text in texts]
    numbers = [float(match[1]) for match in matches if match]
    if len(numbers) == len(texts) and numbers == sorted(set(numbers)):
        return False  # "18-29" and "30-44" are also in order by value
    return len(texts) > 1 and texts in (sorted(texts), sorted(texts, key=str.casefold))


def _codes_outside_scale(codes: list[float]) -> list[float]:
    """Codes such as -9 or 99 that lie outside the longest run of consecutive codes."""
    runs = np.split(codes, np.flatnonzero(np.diff(codes) > 1) + 1)
    scale = max(runs, key=len)
    if len(scale) < 2:
        return []
    is_mostly_positive = scale[-1] > -scale[0]
    outside = [code for code in codes if code not in scale or (code < 0 and is_mostly_positive)]
    return list(filter(is_no_answer_code, outside))
