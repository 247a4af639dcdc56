"""What the report asks of a crawl, a table and a model. Readers see each query, so each is written for them."""

from dataclasses import dataclass
from textwrap import dedent

from dbmine.report.mirror import Mirror
from dbmine.runtime.quoting import literal

MOST_ROWS = 50


@dataclass(frozen=True)
class Section:
    title: str
    about: str
    sql: str
    if_empty: str = "None."
    shown_as: str = "table"  # or 'figures', for one row of totals, or a kind of chart
    is_narrow: bool = False
    most_rows: int | None = MOST_ROWS
    is_optional: bool = False  # left out where the function does not apply


def _query(template: str, **names: str) -> str:
    return dedent(template).strip().format(**names)


def crawl_sections(mirror: Mirror, schema: str) -> list[Section]:
    names = {name: mirror.spelt(schema, name) for name in ("pages", "links", "graph", "content_graph")}
    has_content = mirror.con.execute(f"FROM {names['content_graph']} LIMIT 1").fetchall()
    names["best_graph"] = names["content_graph" if has_content else "graph"]
    names |= {f"{name}_text": literal(spelt) for name, spelt in names.items()}
    which = "Links in menus, headers and footers are left out." if has_content else "Links in menus count too."
    unlinked = "No fetched page links to another."

    def ranking(measure: str) -> str:
        return _query(
            """
            SELECT title, url, {measure}
            FROM hits({best_graph_text}) JOIN {pages} ON url = node
            WHERE {measure} > 1e-6 ORDER BY round({measure}, 6) DESC, url LIMIT 5""",
            measure=measure,
            **names,
        )

    totals = """
        SELECT count(*) AS "URLs tried", count(*) FILTER (html IS NOT NULL) AS "pages stored",
            (SELECT count(*) FROM {links}) AS links, count(error) AS errors,
            max(depth) AS "greatest depth", max(fetched_at)::DATE AS "last fetched"
        FROM {pages}"""
    top_pages = """
        SELECT title, url, score
        FROM pagerank({graph_text}) JOIN {pages} ON url = node
        ORDER BY round(score, 9) DESC, url LIMIT 10"""
    broken = """
        WITH RECURSIVE broken(url, problem) AS (
            SELECT url, error FROM {pages} WHERE error IS NOT NULL AND coalesce(status >= 300, true)
            UNION SELECT hop.url, problem FROM {pages} hop JOIN broken ON hop.redirect_to = broken.url
            WHERE hop.error IS NULL
        )
        SELECT url, problem, count(*) AS pages, min(source, 5) AS held_by
        FROM broken JOIN (SELECT DISTINCT source, target FROM {links}) ON target = url
        GROUP BY url, problem ORDER BY pages DESC, url"""
    traps = """
        SELECT kind, count(*) AS pages, min(node, 5) AS first_pages
        FROM link_traps({graph_text})
        GROUP BY kind, trap ORDER BY kind, pages DESC, first_pages"""
    word_sets = """
        SELECT words, documents, expected, interest
        FROM unusual_word_sets({pages_text}, min_docs := {least}, max_size := 2, top := 10, max_shared := 0)"""
    [(documents,)] = mirror.con.execute(f"SELECT count(text) FROM {names['pages']}").fetchall()
    is_small = documents <= 20  # its graph can be read at half the page's width
    return [
        Section("Totals", "", _query(totals, **names), shown_as="figures"),
        Section(
            "Top pages",
            "By PageRank: the share of its time that a random surfer spends on each.",
            _query(top_pages, **names),
            unlinked,
            is_narrow=is_small,
        ),
        Section("Link graph", which, f"FROM {names['best_graph']}", unlinked, "network", is_narrow=is_small),
        Section("Hubs", f"They link to good authorities. {which}", ranking("hub"), unlinked, is_narrow=True),
        Section("Authorities", f"Good hubs link to them. {which}", ranking("authority"), unlinked, is_narrow=True),
        Section(
            "Broken links",
            "Links that end in an error, also after redirects, with up to five of the pages that hold each.",
            _query(broken, **names),
        ),
        Section(
            "Dead ends and traps",
            "A dead end links to no fetched page. The pages of a spider trap link only to each other; "
            "one that holds most of the site is merely its core.",
            _query(traps, **names),
            is_narrow=True,
        ),
        Section(
            "Unusual word sets",
            "Words that share far more pages than chance would have it.",
            _query(word_sets, least="3" if documents < 100 else "5", **names),
            is_narrow=True,
        ),
    ]


def table_sections(name: str, columns: list[str]) -> list[Section]:
    profile = """
        SELECT column_name, type, missing, distinct_values, median, mean, min, max, mode, histogram, warning
        FROM profile({name})"""
    if_empty = f"It has no rows. Its columns are {', '.join(columns)}."
    return [Section("Profile", "", _query(profile, name=literal(name)), if_empty, most_rows=None)]


def model_sections(name: str, group_names: list[str]) -> list[Section]:
    groups = "".join(f"{each}, " for each in group_names)
    summary = """
        SELECT * EXCLUDE (features, model), model->'$.params' AS params, model->>'$.parts[*].shape.kind' AS shapes
        FROM {name}"""
    features = """
        SELECT {groups}feature->>'column' AS feature, feature->>'kind' AS kind, feature->>'$.levels[*]' AS levels,
            if(kind = 'number', feature->'mean', NULL)::DOUBLE AS mean, feature->>'has_missing' AS had_missing
        FROM (SELECT *, unnest(list_concat(model->'$.parts[0].features[*]', model->'$.parts[0].bags[*]')) AS feature
            FROM {name})"""
    text = literal(name)
    return [
        Section("Summary", "", _query(summary, name=name), "It holds no model."),
        Section("Features", "As they were in training.", _query(features, name=name, groups=groups)),
        Section("Tree", "", f"FROM model_tree({text})", shown_as="tree", is_optional=True),
        Section("Rules", "", f"FROM model_rules({text}) ORDER BY rows DESC, condition", is_optional=True),
        Section("Coefficients", "", f"FROM coefficients({text})", is_optional=True),
    ]
