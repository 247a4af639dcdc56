"""Word sets in SQL."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from dbmine.bridge import Context, Range, Reads, Result, Rows, Text, table_function
from dbmine.runtime.arrays import nulls_for_nan

if TYPE_CHECKING:
    from dbmine.text.word_sets.mining import WordSets

Documents = Annotated[Rows, Reads(text=Text(nullable=False)), "One row a document."]
TextColumn = Annotated[str, "The column of text."]
Boilerplate = Annotated[
    Literal["drop", "keep"],
    "With 'drop', a line that recurs counts in one document only. 'keep' takes the text as it is.",
]
_WORD_SET = {"words": "VARCHAR[]", "documents": "BIGINT", "expected": "DOUBLE", "interest": "DOUBLE"}


@table_function(_WORD_SET)
def unusual_word_sets(
    context: Context,
    documents: Documents,
    text: TextColumn = "text",
    min_docs: Annotated[int, Range(1), "The fewest documents that must hold all words of a set."] = 5,
    max_size: Annotated[int, Range(2, 8), "The most words that are combined into a set."] = 3,
    top: Annotated[int, Range(1), "How many sets to return."] = 100,
    method: Annotated[
        Literal["exact", "dice"], "'exact' finds the true top sets. 'dice' finds most of them, in bounded memory."
    ] = "exact",
    boilerplate: Boilerplate = "drop",
    max_shared: Annotated[
        int | None, Range(0), "Leave out a set that shares more words than this with a better one, for a varied list."
    ] = None,
    seed: Annotated[int, "Decides the random draws of 'dice'."] = 0,
) -> Result:
    """The sets of words that share documents far more often than chance would have it, best first.

    `documents` hold all the words, where `expected` would if the words were independent. `interest` is
    log2(documents / expected) divided by the number of words. Words are case-folded, and numbers are left out. Unless
    boilerplate is kept, words that occur in exactly the same documents come as one set, whatever its size, and in no
    other.

    Example:
        CREATE TABLE notes AS SELECT
            i || '. ' || ['New York', 'Hong Kong', 'new tea', 'tea', 'rain', 'York rain'][1 + i % 6] AS text
            FROM range(60) t(i);
        FROM unusual_word_sets('notes', top := 3);
    """
    from dbmine.text.word_sets.corpus import Corpus
    from dbmine.text.word_sets.mining import top_sets, varied_sets

    if len(documents) < min_docs:
        return {}
    corpus = Corpus(documents["text"], boilerplate == "drop", method == "dice", context.work)
    find = partial(top_sets, corpus, min_docs, max_size, seed=seed)
    return _word_sets(find(top) if max_shared is None else varied_sets(find, top, max_shared))


@table_function(_WORD_SET)
def word_set_interest(
    context: Context,
    documents: Documents,
    words: Annotated[list[str], "The set. Text of several words, such as 'New York', stands for all of them."],
    text: TextColumn = "text",
    boilerplate: Boilerplate = "drop",
) -> Result:
    """The row of `unusual_word_sets` for one given set of words.

    `interest` is -infinity if no document holds them all, and NULL if one of them occurs nowhere.

    Example:
        CREATE TABLE notes AS SELECT
            i || '. ' || ['New York', 'new tea', 'tea', 'rain', 'rain', 'rain'][1 + i % 6] AS text
            FROM range(60) t(i);
        FROM word_set_interest('notes', ['new', 'york']);
    """
    from dbmine.text.word_sets.corpus import Corpus
    from dbmine.text.word_sets.mining import one_set

    if len(documents) == 0:
        return {}
    return _word_sets(one_set(Corpus(documents["text"], boilerplate == "drop", True, context.work), words))


def _word_sets(sets: "WordSets") -> Result:
    return {**vars(sets), "interest": nulls_for_nan(sets.interest)}
