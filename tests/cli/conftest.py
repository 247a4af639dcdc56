import subprocess
import sys

import pytest


@pytest.fixture
def dbmine(tmp_path):
    """Run the command in an empty folder. Gives its output, or its error when `code` is not 0."""

    def run(*arguments, code=0, stdin=None):
        command = [sys.executable, "-m", "dbmine", *arguments]
        done = subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, encoding="utf-8")
        assert done.returncode == code, done.stderr
        return done.stderr if code else done.stdout

    return run
