"""Generated sites that list books in varied layouts, with look-alike lists of other things beside them."""

# ruff: noqa: E501

import html
import random

# Each has what stands before the rows, a row, and what stands after them.
LAYOUTS = [
    ("<ul>", "<LI><I>{title}</I> by {author}<P>\n", "</ul>"),
    ("<table><tr><th>Title<th>Author<th>Year</tr>", '<tr id="r{n}"><td>{title}</td><td>{author}</td><td>{year}</td></tr>\n', "</table>"),
    ("<table>", '<tr class="{parity}"><td>{n}</td><td><a href="/a/{id}">{author}</a></td><td>{year}</td>\n<td><a href="/b/{id}">{title}</a></td><td>{word}</td><td>{other}</td></tr>', "</table>"),
    ("<dl>", "<dt>{author}</dt>\n  <dd>{title}</dd>\n", "</dl>"),
    ("<ol>", "<li>{title} by {author}</li>", "</ol>"),
    ("<div>", '<div class="card c{id}" data-id={id}><img src="/{id}.jpg" alt="a > b"><h3><a href="/b/{id}">{title}</a></h3>{badge}<p class="by">{author}</p><p class="by">{other}</p></div>', "</div>"),
    ("<p>", "{n}. {title} &mdash; {author}<br>\n", "</p>"),
    ("<div>", "<p>&ldquo;{title}&rdquo;, written by <em>{author}</em> in {year}.</p>", "</div>"),
    ("<ul>", "<li><b>{author}</b>: <cite>{title}</cite> ({year})</li>", "</ul>"),
    ("<ul>", '<li><a href="/b/{id}?ref={n}">{title}</a> {badge} <span class="who">{author}</span></li>', "</ul>"),
    ("<main>", "<article>\n<header><h2>{title}</h2></header>\n<p>{word} and {other}.</p>\n<footer>By {author}</footer></article>", "</main>"),
    ("<pre>", "{author} | {title}\n", "</pre>"),
    ("<div>", '<div><div><a href="/b/{id}"><span>{title}</span></a></div><div>{author}</div><div>{word}</div><div>{other}</div></div>', "</div>"),
    ("<ul>", "<li><strong>{title}</strong> ({year}), {author}", "</ul>"),
]  # fmt: skip
WORDS = ["River", "Night", "Stone", "Garden", "Winter", "Signal", "Harbour", "Glass", "Engine", "Mirror", "Orchard"]
SHELVES = ["books/page{}.html", "reading/list?page={}", "catalogue/{}/", "shelf-{}.html"]
BESIDE = ["films/page{}.html", "music/list?page={}", "games/{}/", "screen-{}.html"]


def dressed(text, generator):
    """As markup has it: with entities, and now and then a line break or an inline tag inside."""
    words, chance = html.escape(text).split(), generator.random()
    if chance < 0.05 and len(words) > 1:
        words[0] = f"<em>{words[0]}</em>"
    text = " ".join(words).replace(" ", "\n    " if 0.05 < chance < 0.15 else "&nbsp;" if chance > 0.97 else " ", 1)
    return text.encode("ascii", "xmlcharrefreplace").decode() if chance > 0.5 else text


def page(layout, pairs, generator, filler=""):
    start, row, end = layout
    dress = (lambda text, _: html.escape(text)) if start == "<pre>" else dressed
    rows = (
        row.format(
            title=dress(title, generator),
            author=dress(author, generator),
            n=number,
            id=generator.randrange(10**6),
            year=generator.randrange(1850, 2020),
            parity=["odd", "even"][number % 2],
            badge='<span class="new">New!</span>' * (generator.random() < 0.1),
            word=generator.choice(WORDS),
            other=" ".join(generator.sample(WORDS, 2)),
        )
        for number, (title, author) in enumerate(pairs, 1)
    )
    return (
        "<!DOCTYPE html><html><head><title>Lists</title><script>if (a<b) show('<li>x by y</li>')</script></head><body>"
        f'<nav><ul><li><a href="/">Home</a></li><li><a href="/about">About us</a></li></ul></nav>{start}{"".join(rows)}{end}'
        f"{filler}<footer>Made with care</footer></body></html>"
    )


def other_things(books, count, generator):
    """Films and the like. A third have a book's title, and all have someone else's name."""
    names = [author.split(",")[0].split() for _, author in generator.sample(books, 2 * count)]
    for first, second in zip(names[::2], names[1::2], strict=True):
        title = generator.choice(books)[0] if generator.random() < 1 / 3 else " ".join(generator.sample(WORDS, 3))
        yield title, f"{first[0]} {second[-1]}son"


def sites(books, seed, one_host=False):
    """Pages of 20 sites, and the books on them. `books` come most popular first, and popular ones are listed more."""
    generator, pages, listed = random.Random(seed), [], set()
    for site in range(20):
        layout, home = (
            LAYOUTS[site % len(LAYOUTS)],
            f"https://all.example/site{site}/" if one_host else f"https://site{site}.example/",
        )
        size = generator.choice([200, 500, 1000, 2000])
        own = sorted({books[int(len(books) * generator.random() ** 2.5)] for _ in range(size)})
        generator.shuffle(own)
        if site % 3 == 0:  # so that an author often stands beside the next row's title
            own.sort(key=lambda book: book[1])
        listed.update(own)
        for number, start in enumerate(range(0, len(own), 50), 1):
            pages.append((home + SHELVES[site % 4].format(number), page(layout, own[start : start + 50], generator)))
        for number in range(1, 5):
            pages.append(
                (home + BESIDE[site % 4].format(number), page(layout, other_things(books, 50, generator), generator))
            )
    return pages, listed
