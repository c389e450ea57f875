"""An HTTP server for moto that keeps its connections, takes one call at a time, and times them."""

import io
import json
import threading
import time
from collections.abc import Callable
from typing import Any

from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server
from werkzeug.test import run_wsgi_app

USAGE_PATH = "/moto-api/usage"


def listen(app: Callable[..., Any]) -> BaseWSGIServer:
    """Binds a loopback port of the system's choosing."""
    lock = threading.Lock()  # moto's models are not thread-safe
    busy = 0

    def answer(environ: dict[str, Any]) -> tuple[str, Any, bytes]:
        nonlocal busy
        with lock:
            if environ["PATH_INFO"] == USAGE_PATH:
                usage = {"CPU": time.process_time_ns(), "Busy": busy}
                return "200 OK", [], json.dumps(usage).encode()
            start = time.monotonic_ns()
            parts, status, headers = run_wsgi_app(app, environ, buffered=True)
            busy += time.monotonic_ns() - start
            return status, headers, b"".join(parts)

    class Handler(WSGIRequestHandler):
        """Werkzeug's own closes the connection after each call, which costs a thread a call."""

        disable_nagle_algorithm = True

        def run_wsgi(self) -> None:
            environ = self.make_environ()
            size = -1 if "wsgi.input_terminated" in environ else environ.get("CONTENT_LENGTH", 0)
            environ["wsgi.input"] = io.BytesIO(environ["wsgi.input"].read(int(size)))
            status, headers, body = answer(environ)

            fields = {"date": self.date_time_string(), "content-length": str(len(body))}
            for name, _ in headers:
                fields.pop(name.lower(), None)
            lines = [f"{name}: {value}" for name, value in [*headers, *fields.items()]]
            head = "\r\n".join([f"HTTP/1.1 {status}", *lines, "", ""])
            self.wfile.write(head.encode("latin-1") + body)

    server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=Handler)
    server.socket.listen(4096)  # a dropped connection is tried again only after a second
    return server
