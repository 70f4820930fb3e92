"""The web server behind --port."""

import hmac
import ipaddress
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, disable_created_metrics, generate_latest

from taxastream.base.errors import SettingError, TaxastreamError
from taxastream.metrics import Metrics
from taxastream.web.answers import Answers
from taxastream.web.api import Api, Reply, refusal
from taxastream.web.page import live_html

Health = Callable[[], str | None]  # says what is wrong, if anything is

MOST_BODY = 256  # bytes
LINGER = 2.0  # seconds that an open page gets to fetch the last results
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@contextmanager
def serving(
    metrics: Metrics,
    port: int,
    host: str = "127.0.0.1",
    token: str = "",
    health: Health = lambda: None,
    out: Answers | None = None,
) -> Iterator[str]:
    """Serve from a thread for the length of the block, and give the address. Port 0 takes any that is free.

    With `out` it also serves the page and the API of the results there.
    """
    disable_created_metrics()  # type: ignore[no-untyped-call]
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not token and not ipaddress.ip_address(address[0]).is_loopback:
            raise SettingError(f"other machines can reach {host}: set TAXASTREAM_TOKEN, or serve on 127.0.0.1")
        server = _Server(family, address, metrics, token, health, Api(out, health) if out else None)
    except (OSError, OverflowError) as error:
        raise SettingError(f"can't serve on {host} port {port}: {error}") from error
    server.names = {"localhost", "127.0.0.1", "::1", host.lower()}
    with server:
        threading.Thread(target=server.serve_forever, args=(0.2,), name="web", daemon=True).start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_address[1]}"
            if time.monotonic() < server.awaited + LINGER:
                time.sleep(LINGER)
        finally:
            server.shutdown()


class _Server(ThreadingHTTPServer):
    names: set[str]  # by which a browser on this machine reaches it
    awaited = -LINGER  # when a page last asked for the status

    def __init__(
        self, family: socket.AddressFamily, address: Any, metrics: Metrics, token: str, health: Health, api: Api | None
    ) -> None:
        self.address_family, self.metrics, self.token, self.health, self.api = family, metrics, token, health, api
        super().__init__(address, _Request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a tab was closed
            super().handle_error(request, client_address)


class _Request(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10  # seconds that a silent client may hold a thread

    def do_GET(self) -> None:
        reply = self._answer()
        self.send_response(reply.status)
        if reply.status == HTTPStatus.UNAUTHORIZED:
            self.send_header("WWW-Authenticate", "Bearer")
        for name, value in (HEADERS | {"Content-Type": reply.content_type, "Content-Length": len(reply.body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply.body)

    do_PUT = do_GET

    def _answer(self) -> Reply:
        server, (path, _, query) = self.server, self.path.partition("?")
        length = self.headers.get("Content-Length", "0")
        if not (length.isdecimal() and len(length) < 9 and int(length) <= MOST_BODY):
            return refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a request may have {MOST_BODY:,} bytes at most")
        body = self.rfile.read(int(length))
        if path == "/healthz":  # needs no token, because container probes carry none
            problem = server.health()
            return _text(problem or "ok", HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK)
        if path == "/":  # holds no data, and asks for the token itself
            if not server.api:
                return _text("This process keeps no results, so it has no page; try /metrics", HTTPStatus.NOT_FOUND)
            return Reply(live_html().encode(), "text/html; charset=utf-8")
        if self._from_another_site():
            return refusal(HTTPStatus.FORBIDDEN, "another site or host name may not use this server; open localhost")
        if not self._authorised():
            return refusal(HTTPStatus.UNAUTHORIZED, "send the header 'Authorization: Bearer TOKEN'")
        if path == "/metrics":
            return Reply(generate_latest(server.metrics.registry), CONTENT_TYPE_PLAIN_0_0_4)
        if not (server.api and path.startswith("/api/")):
            return refusal(HTTPStatus.NOT_FOUND, "try /, /api/status, /metrics or /healthz")
        if path == "/api/status":
            server.awaited = time.monotonic()
        try:
            return server.api.answer(self.command, [*map(unquote, path.split("/")[2:])], dict(parse_qsl(query)), body)
        except (TaxastreamError, OSError) as error:
            return refusal(HTTPStatus.INTERNAL_SERVER_ERROR, str(error))

    def _from_another_site(self) -> bool:
        """Whether another site asks. It can point its name at 127.0.0.1, so without a token only local names pass."""
        host, site = self.headers.get("Host", "localhost").lower(), self.headers.get("Sec-Fetch-Site")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not self.server.token and name not in self.server.names:
            return True
        if site:
            return site not in ("same-origin", "none")
        return self.headers.get("Origin", f"//{host}").partition("//")[2] != host

    def _authorised(self) -> bool:
        given = self.headers.get("Authorization", "").encode("latin-1")
        return not self.server.token or hmac.compare_digest(given, f"Bearer {self.server.token}".encode())

    def log_message(self, format: str, *args: Any) -> None:
        """A scrape every few seconds is not news."""


def _text(text: str, status: HTTPStatus) -> Reply:
    return Reply(f"{text}\n".encode(), "text/plain; charset=utf-8", status)
