"""POST /sandbox/fork copies the whole process, and answers with the copy's port and process id.

The body names the folder in which the copy reads its images and its limit on draining.
"""

import gc
import os
import signal
import stat
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from moto.moto_api._internal import mock_random
from moto.moto_server.werkzeug_app import DomainDispatcherApplication

from emulator.patch import Method, around
from emulator.server import listen

# Only the first process keeps the writing end, so every copy sees when that one has died.
LIFELINE, HELD = os.pipe()
FIRST = os.getpid()

signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for a copy


@around(DomainDispatcherApplication, "__call__")
def fork_on_request(original: Method, moto: Any, environ: Any, start_response: Any) -> Any:
    if environ["PATH_INFO"] != "/sandbox/fork":
        return original(moto, environ, start_response)
    folder = environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])).decode()
    server = listen(moto)
    gc.freeze()  # or the copy's collector would touch, and so duplicate, every page
    is_first = os.getpid() == FIRST
    if not (copy := os.fork()):
        serve_copy(server, folder, is_first=is_first)
    server.socket.close()
    body = f"{server.port} {copy}".encode()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]


def serve_copy(server: Any, folder: str, *, is_first: bool) -> NoReturn:
    try:
        if is_first:
            os.close(HELD)
        let_go_of_sockets(server.socket.fileno())
        os.chdir(folder)
        mock_random.seed()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        os.read(LIFELINE, 1)
    finally:
        os._exit(0)


def let_go_of_sockets(keep: int) -> None:
    """The parent's connections must end when it closes them. Their numbers stay taken."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for number in [int(entry.name) for entry in Path("/dev/fd").iterdir()]:
        with suppress(OSError):
            if number > 2 and number != keep and stat.S_ISSOCK(os.fstat(number).st_mode):
                os.dup2(nothing, number)
    os.close(nothing)
