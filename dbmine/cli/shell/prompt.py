"""The shell's line editor, and its loop."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import click
import duckdb
from prompt_toolkit import PromptSession
from prompt_toolkit.document import Document
from prompt_toolkit.enums import DEFAULT_BUFFER
from prompt_toolkit.filters import has_focus
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import Lexer
from prompt_toolkit.output import create_output

from dbmine.cli.output import Printer, disarm
from dbmine.cli.shell.completion import SqlCompleter
from dbmine.cli.shell.session import Session
from dbmine.cli.shell.tokens import is_complete, tokenize
from dbmine.cli.statements import CtrlC, message_of

_COLOURS = {"keyword": "bold", "string_const": "ansigreen", "numeric_const": "ansicyan", "comment": "italic"}


def run_shell(con: duckdb.DuckDBPyConnection, show: Printer) -> None:
    session = Session(con, show)
    editor: PromptSession[str] = PromptSession(
        "dbmine> ",
        multiline=True,
        prompt_continuation="   ...> ",
        history=_history(),
        completer=SqlCompleter(session),
        complete_while_typing=False,
        lexer=_SqlLexer(),
        key_bindings=_keys(),
        enable_suspend=True,
        output=create_output(always_prefer_tty=True),
    )
    click.echo("End a statement with a semicolon. Tab completes, .help explains and Ctrl-D leaves.", err=True)
    while not session.has_ended:
        try:
            _attempt(session, editor.prompt())
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def _attempt(session: Session, entry: str) -> None:
    """No error ends the shell, which would lose its temporary tables and any open transaction."""
    ctrl_c = CtrlC()
    try:
        session.enter(entry)
    except BrokenPipeError:
        raise
    except (Exception, KeyboardInterrupt) as error:
        sys.stdout.flush()
        click.secho("\nInterrupted." if ctrl_c.was_pressed else disarm(message_of(error)), fg="red", err=True)


def _history() -> History:
    """Statements may hold passwords, so the file is its owner's alone from the moment that it exists."""
    path = Path(os.environ.get("DBMINE_HISTORY") or "~/.dbmine_history").expanduser()
    try:
        os.close(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600))
        if path.is_file():
            path.chmod(0o600)
            return _PrivateHistory(path)
    except OSError as error:
        click.echo(disarm(f"History will not be kept: {error}"), err=True)
    return InMemoryHistory()


class _PrivateHistory(FileHistory):
    def store_string(self, string: str) -> None:
        mask = os.umask(0o077)  # the file may have been deleted since the start
        try:
            super().store_string(string)
        except (OSError, UnicodeEncodeError):
            pass  # a full disk must not keep a statement from running
        finally:
            os.umask(mask)


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter", filter=has_focus(DEFAULT_BUFFER))
    def enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif buffer.text.lstrip().startswith(".") or is_complete(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.newline(copy_margin=False)

    @keys.add("escape", "enter", filter=has_focus(DEFAULT_BUFFER))
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    return keys


class _SqlLexer(Lexer):
    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        pieces: StyleAndTextTuples = [(_COLOURS.get(kind, ""), text) for kind, text in tokenize(document.text)]
        return list(split_lines(pieces or [("", document.text)])).__getitem__
