"""Progress and Ctrl-C, on a real terminal and in a real notebook kernel."""

import os
import pty
import select
import signal
import subprocess
import sys
import termios

import pytest
from jupyter_client.manager import start_new_kernel

# A ring without tax mixes so slowly that this never ends.
ENDLESS = """FROM pagerank('(SELECT range AS source, (range + 1) % 300000 AS target FROM range(300000))',
    teleport := '(SELECT 0 AS node)', tax := 0, max_iterations := 1000000000)"""
ENDLESS_INPUT = (
    "FROM pagerank('(SELECT 1 AS source, 2 AS target FROM range(10000000000000) WHERE hash(range) % 99 = 0)')"
)
SCRIPT = """
import sys, threading, dbmine
con = dbmine.connect(config={"threads": 4})
try:
    con.execute(sys.argv[1]).fetchall()
except BaseException as error:
    print("stopped")
print(len(con.execute("FROM pagerank('(SELECT 1 AS source, 2 AS target)')").fetchall()))
"""
PATIENCE = 120


@pytest.mark.parametrize(
    ("query", "shown"), [(ENDLESS, b"passes"), (ENDLESS_INPUT, b"rows read")], ids=["work", "input"]
)
def test_a_terminal_shows_progress_and_ctrl_c_stops_the_call(query, shown):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with subprocess.Popen([sys.executable, "-c", SCRIPT, query], stdout=subprocess.PIPE, stderr=terminal) as process:
        try:
            seen = b""
            while shown not in seen:
                assert select.select([screen], [], [], PATIENCE)[0]
                seen += os.read(screen, 4096)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=PATIENCE)[0].split() == [b"stopped", b"2"]
        finally:
            process.kill()
    assert b"pagerank: " in seen


def test_a_notebook_shows_progress_and_can_interrupt():
    manager, client = start_new_kernel(startup_timeout=PATIENCE)
    shown = []

    def watch(message):
        if "passes" in message["content"].get("text", "") and not shown:
            shown.append(message["content"]["text"])
            manager.interrupt_kernel()

    def status(code):
        return client.execute_interactive(code, timeout=PATIENCE, output_hook=watch, stop_on_error=False)["content"][
            "status"
        ]

    try:
        assert status("import dbmine; con = dbmine.connect()") == "ok"
        assert status(f"con.execute({ENDLESS!r}).fetchall()") == "error"
        assert status("con.execute('FROM dbmine_functions()').fetchall()") == "ok"
        assert "pagerank: " in shown[0]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
