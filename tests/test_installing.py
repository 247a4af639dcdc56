"""The package works away from its checkout, with only the dependencies that it declares."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_demo_runs_from_a_wheel_and_from_git(tmp_path):
    source, scripts = tmp_path / "source", tmp_path / "venv/bin"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".venv*", ".git", ".*_cache", "__pycache__", "*.duckdb")
    )
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "All", cwd=source)
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path / "dist", cwd=source)
    venv.create(tmp_path / "venv", with_pip=True)
    for package in *(tmp_path / "dist").glob("*.whl"), f"git+{source.as_uri()}":
        run(scripts / "pip", "install", "--no-compile", package, cwd=tmp_path)
        assert "spider trap" in run(scripts / "dbmine", "demo", "--out", "tour", cwd=tmp_path)
        run(scripts / "pip", "uninstall", "--yes", "dbmine", cwd=tmp_path)
