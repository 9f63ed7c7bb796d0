"""Listen, keep reading the logs, and stop when told."""

from __future__ import annotations

import errno
import ipaddress
import logging
import signal
import socket
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from urllib.parse import urlsplit

from werkzeug.serving import BaseWSGIServer, make_server, select_address_family

from ..graph import OptionError
from ..graph.errors import cause
from .library import Library
from .routes import application

_log = logging.getLogger("flowscope")


def is_own_name(names: Collection[str], is_public: bool, header: str) -> bool:
    """Whether a Host header is one that no other site can control: a name that was given, or a plain address."""
    with suppress(ValueError):
        name = (urlsplit(f"//{header}").hostname or "").removesuffix(".")
        return "@" not in header and (name in names or ipaddress.ip_address(name).is_loopback or is_public)
    return False


def listen(library: Library, host: str, port: int, allow_host: Collection[str], interval: float) -> BaseWSGIServer:
    """The socket is made here, since werkzeug ends the process if a port is busy."""
    try:
        listener = socket.create_server((host, port), family=select_address_family(host, port))
    except (OSError, TypeError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            advice = "perhaps by TensorBoard or another flowscope; stop that, or pass another --port, or 0 for any"
            raise OptionError(f"port {port} is in use, {advice}") from error
        raise OptionError(f"cannot listen on {host}, port {port}: {cause(error)}") from error
    with listener:
        address, port = listener.getsockname()[:2]
        is_public = not ipaddress.ip_address(address).is_loopback
        names = {name.lower() for name in ("localhost", host, *allow_host, *[socket.gethostname()] * is_public) if name}
        if is_public:
            _log.warning("anyone who can reach this machine on port %d can see what is served", port)
        app = application(library, interval, partial(is_own_name, names, is_public))
        return make_server(address, port, app, threaded=True, fd=listener.fileno())


def keep_reading(library: Library, interval: float, stopped: threading.Event) -> None:
    while True:
        try:
            library.reload()
        except OSError as error:  # a folder went while it was being listed
            _log.warning("cannot list the logs: %s", error)
        if not interval or stopped.wait(interval):
            return


def serve_until_interrupted(
    path: str,
    *,
    is_log: bool,
    select: str | None,
    host: str,
    port: int,
    allow_host: Collection[str],
    reload_interval: float,
    announce: Callable[[str], None],
) -> None:
    library, stopped = Library(path, is_log, select), threading.Event()
    server = listen(library, host, port, allow_host, reload_interval)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # it would print every request
    threading.Thread(target=keep_reading, args=(library, reload_interval, stopped), daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    shown = "localhost" if ipaddress.ip_address(server.host).is_unspecified else server.host
    with server, suppress(KeyboardInterrupt):
        announce(f"Serving {path} at http://{f'[{shown}]' if ':' in shown else shown}:{server.port}/ (Ctrl+C stops)")
        server.serve_forever()
    stopped.set()
