"""Serves moto on a loopback port of the system's choosing, and writes the port to ./port."""

import gc
import importlib
import logging
import pkgutil
from pathlib import Path

from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app

from emulator import mends
from emulator.server import listen


def main() -> None:
    # Moto keeps nearly all that it makes, and a full collection stalls every call for long.
    gc.set_threshold(20_000, 5, 1_000)
    for module in pkgutil.iter_modules(mends.__path__):
        importlib.import_module(f"{mends.__name__}.{module.name}")

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = listen(DomainDispatcherApplication(create_backend_app))
    Path("port.new").write_text(str(server.port))
    Path("port.new").rename("port")
    server.serve_forever()


main()
