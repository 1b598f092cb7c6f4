"""A proxy through which a trial's pip and uv reach their indexes. It serves no other program.

It only passes bytes on, so the installers keep their own settings, credentials and certificates.
"""

import base64
import contextlib
import os
import selectors
import socket
import sys
import threading
from collections.abc import Callable, Mapping
from urllib.parse import unquote, urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import psutil

assert sys.platform == "linux"

from whycuda.experiment.isolation.linux.gate_address import LOOPBACK, handover_address
from whycuda.host.files import names_or_empty, read_or_empty
from whycuda.host.shell.installer_words import installer_in

_PROXIES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
_OVERRULING = ("no_proxy", "NO_PROXY", "all_proxy", "ALL_PROXY", "PIP_PROXY")
_END_OF_HEAD = b"\r\n\r\n"
_CHUNK = 1 << 16
_CONNECT_SECONDS = 15


class Gate(contextlib.ExitStack):
    """Serves one trial. `environ` has the command's variables, which may name the user's proxy."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        super().__init__()
        self._own = {name: environ[name] for name in (*_PROXIES, *_OVERRULING) if name in environ}
        listener = socket.create_server((LOOPBACK, 0))
        self.port: int = listener.getsockname()[1]
        self._accept(listener, self._serve)
        handover = socket.create_server(handover_address(self.port), family=socket.AF_UNIX)
        self._accept(handover, self._take_listener)

    def through(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Return the variables with the gate as their proxy."""
        kept = {name: value for name, value in environ.items() if name not in _OVERRULING}
        return kept | dict.fromkeys(_PROXIES, f"http://{LOOPBACK}:{self.port}")

    def without(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Return a process's variables as they would have been with no gate."""
        if environ.get(_PROXIES[0]) != f"http://{LOOPBACK}:{self.port}":
            return dict(environ)
        return {name: it for name, it in environ.items() if name not in _PROXIES} | self._own

    def _accept(self, listener: socket.socket, serve: Callable[[socket.socket], None]) -> None:
        def serve_one(client: socket.socket) -> None:
            with client, contextlib.suppress(OSError, ValueError):
                serve(client)

        def serve_all() -> None:
            with contextlib.suppress(OSError):
                while True:
                    client = listener.accept()[0]
                    threading.Thread(target=serve_one, args=[client], daemon=True).start()

        self.enter_context(listener)
        self.callback(listener.shutdown, socket.SHUT_RDWR)  # this wakes the thread
        threading.Thread(target=serve_all, daemon=True).start()

    def _take_listener(self, launcher: socket.socket) -> None:
        """Serve the same port in a trial's own network, for which its launcher sends a socket."""
        for descriptor in socket.recv_fds(launcher, 1, 1)[1]:
            self._accept(socket.socket(fileno=descriptor), self._serve)

    def _serve(self, client: socket.socket) -> None:
        if not _is_from_installer(client):
            return
        received = b""
        while _END_OF_HEAD not in received:
            if not (more := client.recv(_CHUNK)) or len(received := received + more) > _CHUNK:
                return
        head, _, body = received.partition(_END_OF_HEAD)
        first, *headers = head.decode("latin-1").split("\r\n")
        method, address, version = first.split()
        is_tunnel = method == "CONNECT"
        url = urlsplit(f"https://{address}" if is_tunnel else address)
        if not is_tunnel:  # the next request on this connection might be for another host
            headers = [it for it in headers if not it.lower().startswith("connection:")]
            headers.append("Connection: close")
        if proxy := self._users_proxy(url.scheme, url.netloc):
            url = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
            if url.username:
                secret = base64.b64encode(unquote(url.netloc.rpartition("@")[0]).encode())
                headers.append(f"Proxy-Authorization: Basic {secret.decode()}")
        elif not is_tunnel:
            first = f"{method} {url._replace(scheme='', netloc='').geturl() or '/'} {version}"
        with socket.create_connection((url.hostname, url.port or 80), _CONNECT_SECONDS) as server:
            server.settimeout(None)
            if is_tunnel and not proxy:
                client.sendall(b"HTTP/1.1 200 Connected" + _END_OF_HEAD)
            else:
                server.sendall("\r\n".join((first, *headers)).encode("latin-1") + _END_OF_HEAD)
            server.sendall(body)
            _relay(client, server)

    def _users_proxy(self, scheme: str, host: str) -> str | None:
        def value_of(name: str) -> str:
            return self._own.get(name) or self._own.get(name.upper(), "")

        is_exempt = proxy_bypass_environment(host, {"no": value_of("no_proxy")})
        usual = None if is_exempt else value_of(f"{scheme}_proxy") or value_of("all_proxy")
        return value_of("PIP_PROXY") or usual


def _relay(one: socket.socket, other: socket.socket) -> None:
    """Copy in both directions, until either side ends."""
    with selectors.DefaultSelector() as selector:
        selector.register(one, selectors.EVENT_READ, (one, other))
        selector.register(other, selectors.EVENT_READ, (other, one))
        while True:
            for key, _ in selector.select():
                source, sink = key.data
                if not (data := source.recv(_CHUNK)):
                    return
                sink.sendall(data)


def _is_from_installer(client: socket.socket) -> bool:
    """Whether the other end of a connection is held by an installer that whycuda has started."""
    ends = [_as_in_table(*it) for it in (client.getpeername(), client.getsockname())]
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if _fetches_packages(process) and _holds(process.pid, ends):
                return True
    return False


def _fetches_packages(process: psutil.Process) -> bool:
    """Whether it is an installer, or a git that fetches for one."""
    words = process.cmdline()
    if process.name().startswith("git") and "push" not in words and (parent := process.parent()):
        return _fetches_packages(parent)
    return bool(installer_in(words))


def _holds(pid: int, ends: list[bytes]) -> bool:
    """Whether a process has the socket with this own end and this far end."""
    rows = map(bytes.split, read_or_empty(f"/proc/{pid}/net/tcp").splitlines())
    wanted = {f"socket:[{row[9].decode()}]" for row in rows if row[1:3] == ends}
    for name in names_or_empty(f"/proc/{pid}/fd"):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/{pid}/fd/{name}") in wanted:
                return True
    return False


def _as_in_table(host: str, port: int) -> bytes:
    return b"%08X:%04X" % (int.from_bytes(socket.inet_aton(host), sys.byteorder), port)
