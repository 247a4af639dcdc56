"""Web sites for tests: real HTTP servers on loopback, and a stub network for hosts that must never be contacted."""

import socketserver
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

import httpx


@dataclass
class Answer:
    """`body` is text, bytes, or an iterable of bytes that is sent without a length. `raw` replaces the whole answer."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    type: str | None = "text/html"
    raw: bytes | None = None

    def all_headers(self):
        headers = {**({"Content-Type": self.type} if self.type else {}), **self.headers}
        return [
            (name, each) for name, value in headers.items() for each in (value if isinstance(value, list) else [value])
        ]


def page(*links, title="A page", head=""):
    anchors = "".join(f'<a href="{link}">to {link}</a>' for link in links)
    return f"<!doctype html><html><head><title>{title}</title>{head}</head><body>{anchors}</body></html>"


def redirect(location, status=302, **headers):
    return Answer(status=status, headers={"Location": location, **headers})


def text(body, **more):
    return Answer(body, type="text/plain", **more)


def in_turn(*answers):
    """A route that gives each answer once, and then the last for ever."""
    waiting = list(answers)
    return lambda request: waiting.pop(0) if len(waiting) > 1 else waiting[0]


def slowly(answer, seconds):
    return lambda request: time.sleep(seconds) or answer


def answer_to(routes, key, request):
    """A route is an answer, a body or a function of the request. The route '*' takes all but the crawler's files."""
    route = routes.get(key, None if key.endswith(("/robots.txt", "/sitemap.xml")) else routes.get("*"))
    answer = route(request) if callable(route) else route
    return answer if isinstance(answer, Answer) else Answer(status=404) if answer is None else Answer(answer)


@dataclass
class Request:
    path: str
    headers: object
    time: float
    client_port: int = 0


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site, request = self.server, Request(self.path, self.headers, time.monotonic(), self.client_address[1])
        with site.lock:
            site.requests.append(request)
            site.open += 1
            site.most_open = max(site.most_open, site.open)
        try:
            answer = answer_to(site.routes, self.path, request)
        finally:
            with site.lock:
                site.open -= 1
        self._send(answer)

    do_CONNECT = do_GET

    def _send(self, answer):
        if answer.raw is not None:
            self.close_connection = True
            self.wfile.write(answer.raw)
            return
        body = answer.body.encode() if isinstance(answer.body, str) else answer.body
        framing = {"Content-Length": len(body)} if isinstance(body, bytes) else {"Connection": "close"}
        self.send_response(answer.status)
        for name, value in [
            *(pair for pair in framing.items() if pair[0] not in answer.headers),
            *answer.all_headers(),
        ]:
            self.send_header(name, value)
        self.end_headers()
        for piece in [body] if isinstance(body, bytes) else body:
            self.wfile.write(piece)
            self.server.bytes_sent += len(piece)

    def handle(self):
        with suppress(OSError):  # the crawler hangs up on bodies that it does not want
            super().handle()

    def log_message(self, *_):
        pass


class Site(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, routes, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.routes = routes
        self.requests = []
        self.open = self.most_open = self.bytes_sent = 0
        self.lock = threading.Lock()
        self.port = self.server_address[1]
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.url = self.origin + "/"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def hits(self):
        """How often each path was asked for."""
        return Counter(request.path for request in self.requests)

    @property
    def page_hits(self):
        return {path: count for path, count in self.hits.items() if path not in ("/robots.txt", "/sitemap.xml")}

    def times(self, path=None):
        return [request.time for request in self.requests if path in (None, request.path)]

    def stop(self):
        self.shutdown()
        self.server_close()


class StubNetwork(httpx.AsyncBaseTransport):
    """Answers by URL and resolves names from a table. It opens no socket."""

    def __init__(self, routes, addresses=None):
        self.routes = routes
        self.addresses = addresses or {}
        self.requests = []
        self.arguments = {"transport": self, "resolver": self.resolve}

    @property
    def urls(self):
        return [request.path for request in self.requests]

    async def resolve(self, hostname):
        addresses = self.addresses.get(hostname, ["93.184.216.34"])
        return addresses() if callable(addresses) else addresses

    async def handle_async_request(self, request):
        self.requests.append(Request(str(request.url), request.headers, time.monotonic()))
        answer = answer_to(self.routes, str(request.url), self.requests[-1])
        body = answer.body.encode() if isinstance(answer.body, str) else answer.body
        return httpx.Response(answer.status, headers=answer.all_headers(), stream=httpx.ByteStream(body))
