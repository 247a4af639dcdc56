"""Writing a file whole or not at all."""

import glob
import os
import shutil
import uuid
from pathlib import Path

import duckdb

from dbmine.runtime import InputError
from dbmine.runtime.quoting import builtin, literal


def resolved(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


def require_access(cursor: duckdb.DuckDBPyConnection, path: Path) -> None:
    """Let DuckDB judge a path by `enable_external_access`, `allowed_directories` and `allowed_paths`.

    Its own COPY cannot do the writing: it goes through `tmp_NAME`, and destroys a user's file of that name.
    """
    try:
        cursor.execute(f"SELECT filename FROM {builtin('read_blob', '?')}", [glob.escape(str(path))]).fetchall()
    except duckdb.Error as error:
        raise InputError(f"cannot write {literal(str(path))}: {str(error).splitlines()[0]}") from error


def replace_file(path: Path, content: bytes) -> None:
    draft = path.with_name(f".dbmine-{uuid.uuid4().hex}")
    try:
        file = draft.open("xb")
        try:
            with file:
                if path.is_file():
                    shutil.copymode(path, draft)
                file.write(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {literal(str(path))}: {error.strerror}") from error
