"""Reading half-typed SQL, with DuckDB's own tokenizer."""

from dataclasses import dataclass, field
from typing import NamedTuple

import duckdb


class Token(NamedTuple):
    kind: str  # keyword, identifier, operator, numeric_const, string_const or comment
    text: str  # with the white space that follows it

    @property
    def word(self) -> str:
        return self.text.strip().lower()

    @property
    def is_name(self) -> bool:
        return self.kind in ("identifier", "keyword")


def tokenize(sql: str) -> list[Token]:
    """The tokens' texts add up to `sql`, unless that is blank."""
    data = sql.encode(errors="replace")  # offsets count bytes
    found = duckdb.tokenize(data.decode())
    bounds = [0, *(offset for offset, _ in found[1:]), len(data)]
    return [Token(kind.name, data[bounds[i] : bounds[i + 1]].decode()) for i, (_, kind) in enumerate(found)]


def code_of(sql: str) -> list[Token]:
    return [token for token in tokenize(sql) if token.kind != "comment"]


def is_complete(sql: str) -> bool:
    """Whether the text is nothing but comments, or ends with a semicolon that no string or comment holds."""
    code = code_of(sql + "\n;")  # an open string or comment swallows this one
    return bool(code) and all(token.word == ";" for token in code[-2:])


@dataclass
class OpenCall:
    """A function call whose closing parenthesis is still to come."""

    name: str
    arguments: list[list[Token]] = field(default_factory=lambda: [[]])

    @property
    def named(self) -> list[str | None]:
        """For each argument so far, the name that it was given."""
        return [
            tokens[0].word.strip('"') if len(tokens) > 1 and tokens[1].word in (":=", "=>") else None
            for tokens in self.arguments
        ]


def open_call(tokens: list[Token]) -> OpenCall | None:
    """The innermost call that is open after these tokens. A list or struct in an argument belongs to that call."""
    stack: list[OpenCall | None] = []
    previous = ""
    for token in tokens:
        word = token.word
        if stack and (call := stack[-1]):
            if word == ",":
                call.arguments.append([])
            else:
                call.arguments[-1].append(token)
        if word in ("(", "[", "{"):
            stack.append(OpenCall(previous) if word == "(" else None)
        elif word in (")", "]", "}") and stack:
            stack.pop()
        previous = word
    return next((call for call in reversed(stack) if call), None)
