"""Why a crawl fetched less than it found, for its summary."""

_MOST_SHOWN = 5


class Notes:
    def __init__(self) -> None:
        self.forbidden = 0
        self.kept = 0
        self.gone = 0
        self._sentences: dict[str, None] = {}

    def add(self, sentence: str) -> None:
        self._sentences[sentence] = None

    def text(self, *first: str) -> str | None:
        sentences = [*first]
        if self.forbidden:
            sentences.append(f"robots.txt forbids {count(self.forbidden, 'URL')}")
        if self.gone:
            sentences.append(f"{count(self.gone, 'page')} had gone")
        if self.kept:
            sentences.append(f"{count(self.kept, 'page')} could not be refreshed and stayed unchanged")
        sentences += list(self._sentences)[:_MOST_SHOWN]
        if len(self._sentences) > _MOST_SHOWN:
            sentences.append(f"{len(self._sentences) - _MOST_SHOWN:,} more such notes")
        text = ". ".join(sentences)
        return "".join(each if each.isprintable() else " " for each in text) or None


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
