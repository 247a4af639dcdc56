"""PrefLib's files of orders (.soc, .soi, .toc, .toi): `# KEY: value` lines, then lines such as `12: 3,{1,4},2`."""

import re
from collections import Counter
from dataclasses import dataclass, field

from dbmine.runtime import InputError
from dbmine.runtime.quoting import literal

_ORDER_TYPES = ("soc", "soi", "toc", "toi")
_NAME = re.compile(r"ALTERNATIVE NAME ([0-9]{1,9})")
_NUMBER = r"\s*[0-9]{1,9}\s*"
_PLACE = rf"(?:{_NUMBER}|\s*\{{{_NUMBER}(?:,{_NUMBER})*+\}}\s*)"
_BALLOT = re.compile(rf"([0-9]{{1,18}})\s*:((?:{_PLACE}(?:,{_PLACE})*+)?)")
_PLACES = re.compile(r"\{([^}]*)\}|([0-9]+)")


@dataclass
class Votes:
    """A row for each option of each ballot. `option` is a place in `names`, and a `rank` of 0 is none."""

    names: list[str] = field(default_factory=list)
    voter: list[int] = field(default_factory=list)
    option: list[int] = field(default_factory=list)
    rank: list[int] = field(default_factory=list)
    weight: list[int] = field(default_factory=list)

    def add(self, voter: int, weight: int, options: list[int], ranks: list[int]) -> None:
        self.voter += [voter] * len(options)
        self.weight += [weight] * len(options)
        self.option += options
        self.rank += ranks


def read_orders(path: str, text: str) -> Votes:
    lines = [line.strip() for line in re.split(r"\r\n?|\n", text)]
    header = _header(path, lines)
    named = {int(match[1]): name for key, name in header.items() if (match := _NAME.fullmatch(key))}
    codes = {number: code for code, number in enumerate(named)}
    votes, weights = Votes(), list[int]()
    for line_number, line in enumerate(lines, 1):
        if not line or line.startswith("#"):
            continue
        try:
            weight, numbers, ranks = _ballot(line)
            if named and not codes.keys() >= set(numbers):
                raise InputError(f"has option {min(set(numbers) - codes.keys())}, which the header does not name")
        except InputError as error:
            raise InputError(f"line {line_number} of {literal(path)}, {literal(line[:40])}, {error}") from error
        weights.append(weight)
        options = [codes.setdefault(number, len(codes)) for number in numbers]
        votes.add(len(weights), weight, options or [0] * bool(codes), ranks or [0] * bool(codes))

    for key, count in ("NUMBER VOTERS", sum(weights)), ("NUMBER ALTERNATIVES", len(codes)):
        if header.get(key, str(count)) != str(count):
            raise InputError(
                f"{literal(path)} gives {key} as {header[key][:40]}, but has {count}. "
                "If no lines are lost, mend or remove that header line"
            )
    if weights:  # an option that nobody ranks still takes a place on every ballot
        unranked = sorted(set(codes.values()) - set(votes.option))
        votes.add(len(weights), weights[-1], unranked, [0] * len(unranked))
    names = {number: named.get(number) or str(number) for number in codes}
    uses = Counter(names.values())
    votes.names = [name if uses[name] == 1 else f"{name} ({number})" for number, name in names.items()]
    return votes


def _header(path: str, lines: list[str]) -> dict[str, str]:
    entries = [line[1:].partition(":") for line in lines if line.startswith("#")]
    header = {" ".join(key.upper().split()): value.strip() for key, colon, value in entries if colon}
    kind = header.get("DATA TYPE", "soi").lower()
    if kind not in _ORDER_TYPES:
        raise InputError(f"{literal(path)} holds {literal(kind[:40])} data, not orders: {', '.join(_ORDER_TYPES)}")
    return header


def _ballot(line: str) -> tuple[int, list[int], list[int]]:
    """Its count, its options' numbers, and their ranks."""
    if (match := _BALLOT.fullmatch(line)) is None:
        raise InputError("is neither a header line, which starts with #, nor a ballot such as 12: 3,{1,4},2")
    if "{" not in line:
        numbers = list(map(int, match[2].split(","))) if match[2] else []
        ranks = list(range(1, len(numbers) + 1))
    else:
        numbers, ranks = [], []
        for tie, single in _PLACES.findall(match[2]):
            tied = (tie or single).split(",")
            ranks += [len(numbers) + 1] * len(tied)
            numbers += map(int, tied)
    if len(set(numbers)) < len(numbers):
        raise InputError("ranks an option twice")
    return int(match[1]), numbers, ranks
