"""What Tab offers at each place in a statement."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, get_args, get_origin

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from dbmine.bridge.declare import FUNCTIONS, Function, Parameter, TableFunction
from dbmine.cli.output import PRINTERS, disarm
from dbmine.cli.shell.names import Table
from dbmine.cli.shell.session import COMMANDS, Session
from dbmine.cli.shell.tokens import OpenCall, Token, code_of, open_call, tokenize
from dbmine.runtime import arguments

_BEFORE_A_TABLE = {"from", "join", "table", "into", "update", "describe", "summarize", "pivot", "unpivot", "copy"}
_PROBE = "x"  # typed at the cursor, it shows which token the next letter would join


class Offer(NamedTuple):
    text: str
    kind: str = ""


class SqlCompleter(Completer):
    def __init__(self, session: Session) -> None:
        self._session = session

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed, offers = self._offers(document)
        start, seen = _folded(typed), set()
        for text, kind in offers:
            # A name that could command the terminal is not offered, since the prompt would echo it.
            if _folded(text).startswith(start) and text not in seen and disarm(text) == text and "\n" not in text:
                seen.add(text)
                yield Completion(text, -len(typed), display_meta=kind)

    def _offers(self, document: Document) -> tuple[str, Iterable[Offer]]:
        """The text before the cursor that is to be replaced, and the candidates."""
        before = document.text_before_cursor
        if before.lstrip().startswith("."):
            return self._for_command(before.lstrip())
        *earlier, last = tokenize(before + _PROBE)
        tokens = [token for token in earlier if token.kind != "comment"]
        statement = code_of(document.text)
        if last.kind == "comment":
            return "", []
        if last.kind == "string_const":
            typed = last.text[:-1].partition("'")[2]
            return typed, self._in_string(typed, open_call(tokens), statement)
        while len(tokens) > 1 and tokens[-1].text == "." and tokens[-2].is_name:
            last = Token(last.kind, tokens[-2].text + "." + last.text)
            del tokens[-2:]
        typed = last.text[:-1].lstrip() if last.is_name else ""
        return typed, self._in_code(typed, tokens, statement)

    def _for_command(self, line: str) -> tuple[str, Iterable[Offer]]:
        name, space, typed = line.partition(" ")
        if not space:
            return name, (Offer(name, command.summary) for name, command in COMMANDS.items())
        choices: dict[str, Iterable[Offer]] = {
            ".help": map(Offer, sorted(FUNCTIONS)),
            ".mode": map(Offer, PRINTERS),
            ".timer": map(Offer, ["on", "off"]),
            ".read": _paths(typed.lstrip()),
        }
        return typed.lstrip(), choices.get(name, [])

    def _in_string(self, typed: str, call: OpenCall | None, statement: list[Token]) -> Iterator[Offer]:
        parameter = _parameter(call) if call else None
        kinds = arguments.unwrap(parameter.annotation)[0] if parameter else []
        kinds += [part for kind in kinds if get_origin(kind) is list for part in get_args(kind)]
        offers: Iterable[Offer]
        if parameter is None or parameter.name in ("path", "warc"):
            offers = _paths(typed)
        elif parameter.reads:
            offers = itertools.chain(self._tables(), _paths(typed) if typed else [])
        elif words := [word for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)]:
            offers = map(Offer, words)
        else:
            offers = (Offer(name, "column") for table in self._mentioned(statement) for name in table.columns)
        return (Offer(text.replace("'", "''"), kind) for text, kind in offers)

    def _in_code(self, typed: str, tokens: list[Token], statement: list[Token]) -> Iterator[Offer]:
        previous, call = tokens[-1].word if tokens else "", open_call(tokens)
        if call and (function := FUNCTIONS.get(call.name)) and not call.arguments[-1]:
            yield from _unused_arguments(function, call)
            if isinstance(function, TableFunction):
                return
        if previous in _BEFORE_A_TABLE:
            yield from self._tables()
        if previous in _BEFORE_A_TABLE or previous == "call":
            yield from self._functions(typed, are_tables=True)
            return
        yield from self._columns(typed.rpartition(".")[0], statement)
        if typed:
            yield from (Offer(word if typed.islower() else word.upper()) for word in self._session.names.keywords)
            yield from self._functions(typed, are_tables=False)
            yield from self._tables()
            if previous == ",":
                yield from self._functions(typed, are_tables=True)

    def _tables(self) -> Iterator[Offer]:
        names = self._session.names
        return (Offer(names.spell(*table.path), "table") for table in names.tables)

    def _functions(self, typed: str, are_tables: bool) -> Iterator[Offer]:
        prefix = "dbmine." * typed.lower().startswith("dbmine.")
        for name, function in sorted(FUNCTIONS.items()):
            if isinstance(function, TableFunction) == are_tables:
                yield Offer(f"{prefix}{name}(", " ".join(function.description.split("\n\n")[0].split()))
        if typed:
            functions = self._session.names.functions
            yield from (Offer(f"{name}(", "function") for name, is_table in functions if is_table == are_tables)

    def _columns(self, qualifier: str, statement: list[Token]) -> Iterator[Offer]:
        """Those of the statement's tables and functions. After `alias.`, those of its table, if that is known."""
        names, prefix = self._session.names, qualifier + "." * bool(qualifier)
        words = [token for token in statement if token.word != "as"]
        owners = [name for name, alias in itertools.pairwise(words) if alias.word == qualifier.lower()]
        known = self._mentioned([Token("identifier", qualifier), *owners]) if qualifier else []
        columns = [name for table in known or self._mentioned(statement) for name in table.columns]
        for token in [] if known else statement:
            if isinstance(function := FUNCTIONS.get(token.word), TableFunction) and not callable(function.returns):
                columns += function.returns
        return (Offer(prefix + names.spell(name), "column") for name in columns)

    def _mentioned(self, statement: list[Token]) -> list[Table]:
        """The tables that are named, also inside a string, as a relation argument is."""
        inside = [code_of(token.word.strip("'")) for token in statement if token.kind == "string_const"]
        words = {_folded(token.word) for token in itertools.chain(statement, *inside)}
        return [table for table in self._session.names.tables if _folded(table.path[-1]) in words]


def _folded(name: str) -> str:
    return name.replace('"', "").lower()


def _parameter(call: OpenCall) -> Parameter | None:
    """The one whose value is being typed."""
    parameters = FUNCTIONS[call.name].parameters if call.name in FUNCTIONS else ()
    position, name = len(call.arguments) - 1, call.named[-1]
    return next((each for at, each in enumerate(parameters) if (each.name == name if name else at == position)), None)


def _unused_arguments(function: Function, call: OpenCall) -> Iterator[Offer]:
    given = call.named[:-1]
    for parameter in function.parameters[given.count(None) :]:
        if parameter.name not in given:
            yield Offer(f"{parameter.name} := ", parameter.description)


def _paths(typed: str) -> Iterator[Offer]:
    for found in PathCompleter().get_completions(Document(typed), CompleteEvent()):
        yield Offer(typed + found.text + "/" * found.display_text.endswith("/"), "file")
