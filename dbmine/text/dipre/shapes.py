"""What a field's values look like, as regular expressions that RE2 matches in linear time."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.runtime import Array, InputError
from dbmine.text.dipre.values import Tuples
from dbmine.text.words import text_array

WITH_LETTER, WITH_LETTER_OR_DIGIT = r".*\pL.*", r".*[\pL\pN].*"
_FEW_SEEDS = 3
_ORDINARY_LENGTH = 120


def learned_format(seeds: Sequence[str]) -> str:
    """Five seeds say little, so a shape is only one of four broad kinds."""
    if not any(character.isalpha() for seed in seeds for character in seed):
        return r"\PL*\pN\PL*"
    if all(re.fullmatch(r"\S*\d.{0,5}", seed) and not re.search(r"[^\W\d]{4}", seed) for seed in seeds):
        return r".{0,40}\pN.{0,20}"  # codes, prices and measures
    if len(seeds) >= _FEW_SEEDS and all(" " not in seed and seed.isascii() and not seed.istitle() for seed in seeds):
        return r"\S*[\pL\pN]\S*"
    return WITH_LETTER


def check_format(format: str) -> str:
    try:
        for whole in format, f"^(?:{format})$":
            pc.match_substring_regex(text_array([""]), whole)
    except pa.ArrowInvalid as error:
        raise InputError(f"formats has {format[:80]!r}. {error}. Write it as for regexp_full_match") from error
    return format


def fits(texts: list[str], format: str) -> Array:
    return np.asarray(pc.match_substring_regex(text_array(texts), f"^(?:{format})$"))


def well_formed(tuples: Tuples, numbers: Array, order: Sequence[int], formats: Sequence[str]) -> Array:
    """Which of these tuples have the formats, which are given in the fields' `order`."""
    distinct, which = np.unique(numbers, return_inverse=True)
    good = np.ones(len(distinct), bool)
    for field, format in zip(order, formats, strict=True):
        good &= fits(tuples.column(field, distinct), format)
    return np.asarray(good[which])


def fitted_format(texts: list[str], learned: str, longest: int) -> str:
    """A pattern's format for a field, given the values that it matches and the length of the longest known one.

    A title may be '1984' or very long. But where many values are like that, the pattern also matches other things.
    """
    if learned != WITH_LETTER:
        return learned
    few = 1 + len(texts) // 10
    if sum(len(text) > max(_ORDINARY_LENGTH, 4 * longest) for text in texts) > few:
        return f".{{1,{min(2 * longest + 10, 1000)}}}"
    return WITH_LETTER_OR_DIGIT if np.count_nonzero(~fits(texts, learned)) <= few else learned
