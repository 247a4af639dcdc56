"""The sites that the crawl benchmarks serve on loopback."""

import asyncio
import itertools
import random
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

LINKS = 50
SLOW_HOSTS = 200
_random = random.Random(0)
_WORDS = ["".join(_random.choices("etaoinshrdlucmfwyp", k=_random.randint(2, 10))) for _ in range(20_000)]
_ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))
_PARAGRAPHS = [" ".join(_random.choices(_WORDS, cum_weights=_ZIPF, k=100)) for _ in range(20_000)]


def made_page(number, count):
    """About 20 KB: a menu of 10 links, and 20 paragraphs with two links each. Every page is within reach of page 0."""
    chance = random.Random(number)
    targets = [(number * 8 + step) % count for step in range(1, 9)] + chance.choices(range(count), k=LINKS - 18)
    links = [f'<a href="/{target}.html">{_WORDS[target % 20_000]} {target}</a>' for target in targets]
    menu = "".join(f'<li><a href="/{target}.html">Section {target}</a></li>' for target in range(10))
    paragraphs = "\n".join(
        f"<p>{chance.choice(_PARAGRAPHS)} {first} <em>{chance.choice(_PARAGRAPHS)[:190]}</em> {second}.</p>"
        for first, second in zip(links[::2], links[1::2], strict=True)
    )
    return (
        f'<!doctype html><html><head><meta charset="utf-8"><title>Page {number}</title><script>var n = 1;</script>'
        f"</head><body><nav><ul>{menu}</ul></nav><main><h1>Page {number}</h1>\n{paragraphs}</main></body></html>"
    )


def write_site(folder, count):
    folder.mkdir(exist_ok=True)
    for number in range(count):
        (folder / f"{number}.html").write_text(made_page(number, count))
    return folder


@contextmanager
def _server(command_for):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(command_for(port)) as process:
        try:
            while process.poll() is None and not _listens(port):
                time.sleep(0.05)
            yield port
        finally:
            process.terminate()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def nginx(root, scratch):
    def command(port):
        kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        temporary = "".join(f"{kind}_temp_path {scratch};" for kind in kinds)
        Path(scratch, "nginx.conf").write_text(
            f"daemon off; master_process off; pid {scratch}/nginx.pid; events {{}} "
            f"http {{ {temporary} access_log off; log_not_found off; keepalive_requests 1000000; sendfile on;"
            f"include /etc/nginx/mime.types; server {{ listen 127.0.0.1:{port}; root {root}; }} }}"
        )
        return ["nginx", "-e", "stderr", "-c", f"{scratch}/nginx.conf"]

    return _server(command)


def endless_server(hosts, wait, count):
    """Makes its pages as they are asked for, on 127.0.0.1 and up, and answers each request after `wait` seconds."""
    return _server(lambda port: [sys.executable, __file__, *map(str, (port, hosts, wait, count))])


async def _serve(port, hosts, wait, count):
    async def answer(reader, writer):
        try:
            while True:
                name = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode().strip("/").removesuffix(".html")
                await asyncio.sleep(wait)
                status, body = (200, made_page(int(name), count).encode()) if name.isdigit() else (404, b"")
                head = f"HTTP/1.1 {status} -\r\nContent-Type: text/html\r\nContent-Length: {len(body)}\r\n\r\n"
                writer.write(head.encode() + body)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    for host in range(hosts, 0, -1):
        await asyncio.start_server(answer, f"127.0.0.{host}", port)
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]), int(sys.argv[4])))
