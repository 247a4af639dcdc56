"""Sequences and episodes in SQL."""

from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np

from dbmine.bridge import Call, Context, Feed, Key, KeyOf, Range, Reads, Result, Rows, table_function
from dbmine.patterns.clock import Clock, time_feeds
from dbmine.patterns.episode_text import parse
from dbmine.patterns.feeds import Named, in_memory, item_feed, named_column, names_sql
from dbmine.patterns.quota import Quota, TooMany, working_limit
from dbmine.patterns.thresholds import least_count
from dbmine.runtime import Array, InputError, Lists

if TYPE_CHECKING:
    from dbmine.patterns.growth import Patterns
    from dbmine.patterns.windows import Timeline


def _name_feeds(call: Call) -> dict[str, Feed]:
    return {"name": Named("event", type=named_column(call, "event").type), "place": Feed()}


_BYTES_AN_EVENT = 64
_STEPS = Reads(
    lambda call: {"item": item_feed(call), **time_feeds(call)}, spills=True, sequence=Key("sequence", ordered=False)
)
_NAMES = Reads(_name_feeds, sql=lambda arguments: names_sql(parse(arguments["episode"]).names))

Events = Annotated[Rows, Reads(time_feeds, spills=True, event=Key("event")), "One row an event."]
Width = Annotated[float | str, Range(above=0), "How long a window is: a number or an INTERVAL, as `time` is."]
When = Annotated[str, "The column of times: numbers, dates or timestamps."]
Event = Annotated[str, "The column of event types."]
Kind = Annotated[
    Literal["serial", "parallel", "composite"], "Events in a fixed order, in any order, or a series of such groups."
]
MinFrequency = Annotated[float, Range(0, 1), "The least share of the windows."]
MaxEvents = Annotated[int | None, Range(1), "The most events in an episode."]
Step = Annotated[
    float | str | None, Range(above=0), "How far apart windows start: by default 1, one second, or for dates one day."
]


@table_function({"steps": KeyOf("item", 2), "count": "BIGINT", "support": "DOUBLE"}, unordered=True)
def frequent_sequences(
    context: Context,
    t: Annotated[Rows, _STEPS, "One row an item of a sequence, or one row a step if `item` is a list."],
    sequence: Annotated[str, "The column that says which sequence a row is in, such as a customer."] = "sequence",
    time: When = "time",
    item: Annotated[str, "The column of items, or of lists of items."] = "item",
    min_support: Annotated[float, Range(0, 1), "The least share of the sequences."] = 0.01,
    min_count: Annotated[int | None, Range(1), "The least number of sequences. Overrides `min_support`."] = None,
    max_size: Annotated[int | None, Range(1), "The most items in a pattern, over all its steps."] = None,
    max_gap: Annotated[
        float | str | None, Range(0), "The most time from one step to the next: a number or an INTERVAL, as `time` is."
    ] = None,
    max_span: Annotated[float | str | None, Range(0), "The most time from the first step to the last."] = None,
) -> Result:
    """The series of steps that many sequences go through.

    A step is a set of items at one time. A sequence holds a pattern if it has those steps at rising times, whatever
    else happens with them or between them.

    Example:
        CREATE TABLE purchases AS FROM (VALUES
            ('ann', 1, 'phone'), ('ann', 1, 'case'), ('ann', 4, 'charger'),
            ('bob', 2, 'phone'), ('bob', 2, 'case'), ('bob', 3, 'cable'), ('bob', 9, 'charger')
        ) t(sequence, time, item);
        FROM frequent_sequences('purchases', min_count := 2, max_gap := 7) ORDER BY steps;
    """
    from dbmine.patterns.growth import Growth
    from dbmine.patterns.lists import owners
    from dbmine.patterns.sequence_scan import arrange, everywhere

    if len(t) == 0:
        return {}
    work, total, item_count = context.work, len(context.keys["sequence"]), len(context.keys["item"])
    t = in_memory(t, 96, work)
    clock = Clock(named_column(context.call, "time"), t)
    items = t["item"]
    rows = None
    if isinstance(items, Lists):
        rows, items = owners(items), items.values
    least = min_count or least_count(min_support, total)
    kept = (np.bincount(items) >= least)[items]
    limits = clock.limit("max_gap", max_gap), clock.limit("max_span", max_span)
    rows = kept if rows is None else rows[kept]
    data = arrange(t["sequence"][rows], clock.ticks[rows], clock.moments[rows], items[kept], *limits)
    advice = "set max_size, max_gap or max_span, or raise min_support or min_count"
    try:
        found = Growth(data, item_count, least, max_size, Quota(work.free_rows, work, advice), work).patterns(
            everywhere()
        )
    except TooMany:
        problem = f"more than {work.max_results:,} patterns are in at least {least:,} of the sequences"
        raise InputError(f"{problem}. Raise max_results, or {advice}") from None
    return {"steps": found.steps(), "count": found.counts, "support": found.counts / total}


@table_function({"steps": KeyOf("event", 2), "windows": "BIGINT", "frequency": "DOUBLE"}, unordered=True)
def frequent_episodes(
    context: Context,
    t: Events,
    width: Width,
    time: When = "time",
    event: Event = "event",
    kind: Kind = "serial",
    min_frequency: MinFrequency = 0.01,
    max_size: MaxEvents = None,
    step: Step = None,
) -> Result:
    """The events that often fall within one sliding window of a long log.

    In `steps`, a serial episode is `[[A], [B]]`, a parallel one `[[A, B]]`, and a composite one `[[A], [B, C]]`.

    Example:
        CREATE TABLE alarms AS FROM (VALUES (1, 'A'), (2, 'B'), (4, 'A'), (7, 'B')) t(time, event);
        FROM frequent_episodes('alarms', 3, min_frequency := 0.1) ORDER BY windows DESC, steps;
    """
    if len(t) == 0:
        return {}
    found, codes, total = _episodes(context, t, context.work.free_rows)
    return {"steps": found.steps(codes=codes), "windows": found.counts, "frequency": found.counts / total}


@table_function(
    {
        "antecedent": KeyOf("event", 2),
        "episode": KeyOf("event", 2),
        "windows": "BIGINT",
        "frequency": "DOUBLE",
        "confidence": "DOUBLE",
    },
    unordered=True,
)
def episode_rules(
    context: Context,
    t: Events,
    width: Width,
    time: When = "time",
    event: Event = "event",
    kind: Kind = "serial",
    min_frequency: MinFrequency = 0.01,
    max_size: MaxEvents = None,
    step: Step = None,
    min_confidence: Annotated[float, Range(0, 1), "The least confidence."] = 0.5,
) -> Result:
    """Rules of the form "windows that hold the antecedent hold the whole episode".

    The antecedent is the episode with any of its events left out. `windows` and `frequency` are the episode's, and
    `confidence` is their share of the antecedent's windows.

    Example:
        CREATE TABLE alarms AS FROM (VALUES (1, 'A'), (2, 'B'), (4, 'A'), (7, 'B')) t(time, event);
        FROM episode_rules('alarms', 3, min_confidence := 0.3) ORDER BY antecedent;
    """
    from dbmine.patterns.subepisodes import confident_parts

    if len(t) == 0:
        return {}
    found, codes, total = _episodes(context, t, working_limit(context.work))
    parts, wholes = confident_parts(found, min_confidence, context.work)
    windows = found.counts[wholes]
    return {
        "antecedent": found.steps(parts, codes),
        "episode": found.steps(wholes, codes),
        "windows": windows,
        "frequency": windows / total,
        "confidence": windows / found.counts[parts],
    }


@table_function({"windows": "BIGINT", "frequency": "DOUBLE"})
def episode_frequency(
    context: Context,
    t: Events,
    width: Width,
    episode: Annotated[str, "Events in `(...)` for a series and in `{...}` for any order, nested to any depth."],
    time: When = "time",
    event: Event = "event",
    step: Step = None,
    *,
    named: Annotated[Rows, _NAMES],
) -> Result:
    """How many sliding windows hold one given episode.

    Each part of a series must end before the next begins. A name that holds brackets or commas needs double quotes.

    Example:
        CREATE TABLE alarms AS FROM (VALUES (1, 'A'), (2, 'C'), (3, 'B'), (6, 'A'), (7, 'B')) t(time, event);
        FROM episode_frequency('alarms', 4, '(A, {B, C})');
    """
    from dbmine.patterns.episode_count import count_windows

    if len(t) == 0:
        return {}
    types = named["name"][named["place"].argsort()]
    t = in_memory(t, _BYTES_AN_EVENT, context.work)
    timeline = _timeline(context, t, np.isin(t["event"], types))
    windows = 0 if types.min() < 0 else count_windows(timeline, types.tolist(), parse(episode).earlier, context.work)
    return {"windows": [windows], "frequency": [windows / max(timeline.window_count, 1)]}


def _timeline(context: Context, rows: Rows, kept: Array | slice) -> "Timeline":
    from dbmine.patterns.windows import timeline

    arguments = context.call.arguments
    clock = Clock(named_column(context.call, "time"), rows, arguments["width"])
    width = clock.length("width", arguments["width"])
    step = clock.default_step if arguments["step"] is None else clock.length("step", arguments["step"])
    if width == 0 or step == 0:
        raise InputError(f"{'step' if width else 'width'} must be longer than zero")
    if arguments["step"] is None and width < step:
        raise InputError("width is shorter than the default step, so events would fall between windows. Set step")
    return timeline(clock, rows["event"], kept, width, step)


def _episodes(context: Context, rows: Rows, limit: int) -> tuple["Patterns", Array | None, int]:
    """The frequent episodes, the event that each of their numbers stands for, and the number of all windows."""
    from dbmine.patterns.episode_scan import Episodes, everywhere
    from dbmine.patterns.growth import Growth

    arguments, work = context.call.arguments, context.work
    rows = in_memory(rows, _BYTES_AN_EVENT, work)
    timeline = _timeline(context, rows, slice(None))
    codes = None
    if arguments["kind"] != "serial":  # a step grows by higher numbers only, and few events are commoner than its last
        codes = np.bincount(rows["event"]).argsort(kind="stable")
        timeline = timeline._replace(events=codes.argsort().astype(np.int32)[timeline.events])
    timeline = timeline._replace(events=timeline.events.astype(np.min_scalar_type(len(context.keys["event"]))))
    least = least_count(arguments["min_frequency"], timeline.window_count)
    data = Episodes(timeline, arguments["kind"] != "parallel", arguments["kind"] != "serial", least)
    advice = "set max_size, raise min_frequency or lower width"
    quota = Quota(limit, work, advice)
    quota.spend(0, 24 * len(rows))
    try:
        growth = Growth(data, len(context.keys["event"]), least, arguments["max_size"], quota, work)
        return growth.patterns(everywhere(timeline)), codes, timeline.window_count
    except TooMany:
        problem = f"more than {max(limit, work.max_results):,} episodes are frequent"
        raise InputError(f"{problem}. Raise max_results, or {advice}") from None
