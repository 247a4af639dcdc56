"""The shell, on a real pseudo-terminal."""

import os
import stat
import sys

import duckdb
import pexpect
import pytest

UP, ALT_ENTER = "\x1b[A", "\x1b\r"
PROMPT = "\x1b[?2004h"  # the editor asks for bracketed paste as it starts to read
ENDLESS_MINING = """pagerank('(SELECT range AS source, (range + 1) % 300000 AS target FROM range(300000))',
    teleport := '(SELECT 0 AS node)', tax := 0, max_iterations := 1000000000)"""


class Shell:
    def __init__(self, folder, **variables):
        environment = {**os.environ, "HOME": str(folder), "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        environment |= {"DBMINE_HISTORY": "", **variables}
        arguments = ["-m", "dbmine", "shell", "db.duckdb"]
        self.child = pexpect.spawn(
            sys.executable, arguments, cwd=folder, env=environment, encoding="utf-8", timeout=120, dimensions=(40, 120)
        )
        self.greeting = self.until(PROMPT)

    def until(self, text):
        self.child.expect_exact(text)
        return self.child.before

    def type(self, keys, echo):
        self.child.send(keys)
        self.until(echo)

    def enter(self, keys):
        """What is printed in answer, without the echo of the keys."""
        self.child.send(keys + "\r")
        self.until("\x1b[?2004l")
        return self.until(PROMPT)

    def leave(self, keys="\x04"):
        self.child.send(keys)
        self.child.expect(pexpect.EOF)
        self.child.close()
        assert self.child.exitstatus == 0


@pytest.fixture
def start(tmp_path):
    started = []
    yield lambda **variables: started.append(Shell(tmp_path, **variables)) or started[-1]
    for shell in started:
        shell.child.close(force=True)


def test_statements_run_at_their_semicolon_and_are_timed(start, tmp_path):
    shell = start()
    shell.enter("CREATE TABLE links AS -- not yet;\rSELECT 'a;\rb' AS source, /* nor;\r*/ 'end' AS target; -- now")
    shell.type("FROM link_tr\t", "aps(")
    shell.type("'lin\t", "ks")
    answer = shell.enter("');")
    assert "│ end  │ dead end │" in answer
    assert " s\x1b[0m" in answer
    assert "│ 42 │" in shell.enter(f"SELECT 1 AS a;{ALT_ENTER}SELECT 6 * 7 AS b;")
    assert "edges has no column 'nope'" in shell.enter("FROM pagerank('links', 'nope');")
    shell.leave()
    with duckdb.connect(tmp_path / "db.duckdb") as con:
        assert con.execute("FROM links").fetchall() == [("a;\nb", "end")]


def test_dot_commands(start, tmp_path):
    (tmp_path / "my job.sql").write_bytes("\ufeffCREATE TABLE cafés AS\r\nSELECT 1 AS größe;\r\nFROM nowhere".encode())
    shell = start()
    assert all(text in shell.enter(".help") for text in (".timer on|off", "Link analysis", "association_rules"))
    assert all(text in shell.enter(".help PageRank") for text in ("tax := 0.15", "score DOUBLE", "CREATE TABLE"))
    assert "Try pagerank" in shell.enter(".help pagerenk")
    assert "There is no command '.tabels'" in shell.enter(".tabels")
    assert "my job.sql, statement 2: " in shell.enter(".read my job.sql")
    assert "No such file" in shell.enter(".read other.sql")
    assert "größe" in shell.enter(".tables")
    shell.enter(".mode csv")
    shell.enter(".timer off")
    assert shell.enter("FROM cafés;").endswith("größe\r\n1\r\n")
    shell.leave(".quit\r")


def test_ctrl_c_stops_the_query_and_not_the_shell(start):
    shell = start()
    shell.enter("CREATE TEMP TABLE kept AS SELECT 6 * 7 AS n;")
    shell.enter(".mode csv")
    rare = "FROM range(100000000000000) WHERE range < 400000 OR hash(range) = 7"
    for query, sign_of_life in [
        (f"SELECT upper('started'); SELECT sum(range) {rare};", "STARTED"),
        (f"SELECT range {rare};", "\n100000\r"),
        (f"CREATE TABLE lost AS FROM {ENDLESS_MINING};", "passes"),
        (f"SELECT range, 1.0 FROM range(200000) UNION ALL FROM {ENDLESS_MINING};", "passes"),
    ]:
        shell.type(query + "\r", sign_of_life)
        shell.child.sendintr()
        assert "Interrupted." in shell.until(PROMPT)
        assert "n\r\n42\r\n" in shell.enter("FROM kept;")
    shell.type("DROP TABLE kept\x03", PROMPT)
    assert "kept" in (tables := shell.enter(".tables")) and "lost" not in tables
    assert "nowhere does not exist" in shell.enter("FROM nowhere;")
    shell.leave()


def test_history_is_private_and_outlives_the_shell(start, tmp_path):
    history = tmp_path / ".dbmine_history"
    shell = start()
    assert stat.S_IMODE(history.stat().st_mode) == 0o600
    history.unlink()
    shell.enter("SELECT 6 *\r7 AS n;")
    shell.leave()
    assert stat.S_IMODE(history.stat().st_mode) == 0o600
    history.chmod(0o644)
    shell = start()
    shell.type(UP, "...>")
    assert "│ 42 │" in shell.enter("")
    assert stat.S_IMODE(history.stat().st_mode) == 0o600


def test_the_shell_works_without_a_place_for_its_history(start, tmp_path):
    shell = start(DBMINE_HISTORY=str(tmp_path / "no/such/folder"))
    assert "History will not be kept" in shell.greeting
    assert "│ 42 │" in shell.enter("SELECT 6 * 7 AS n;")


def test_data_cannot_command_the_terminal(start, tmp_path):
    evil = "x\x1b]0;title\x07\x9b2J\u202e"
    with duckdb.connect(tmp_path / "db.duckdb") as con:
        con.execute(f"""CREATE TABLE "{evil}" AS SELECT '{evil}' AS "{evil}", 1 AS xyz_a, 2 AS xzz""")
        con.execute(f'CREATE VIEW v AS FROM "{evil}"; CREATE TABLE xyz_b (a INT); CREATE TABLE xzz (a INT)')
    for name in evil, "xyz_c", "xzz":
        (tmp_path / name).touch()
    shell = start()
    shell.child.logfile_read = screen = (tmp_path / "screen").open("w+", encoding="utf-8")
    entries = ["FROM v;", ".tables", "SELECT x FROM v;", "SELECT error(#1) FROM v;", "FROM pagerank('v');"]
    for entry in [*entries, "EXPLAIN FROM v;", ".mode csv\rFROM v;", ".mode json\rFROM v;"]:
        *_, answer = map(shell.enter, entry.split("\r"))
        assert "\\u001b]0;" in answer.lower() or "\\x1b]0;" in answer
    for keys in "FROM x\t", "FROM 'x\t", "FROM v SELECT x\t":
        shell.type(keys, "xyz_")  # the harmless name beside it
        shell.type("\x03", PROMPT)
    shell.leave()
    with screen:
        screen.seek(0)
        shown = screen.read()
    assert not any(piece in shown for piece in ("\x1b]0;", "title\x07", "\x9b", "\u202e"))


def test_piped_input_is_run_as_a_script(dbmine):
    assert dbmine("shell", ":memory:", stdin="\ufeffSELECT 1 AS a;\r\nSELECT 2 AS b") == "a\n1\nb\n2\n"
