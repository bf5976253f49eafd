"""An HTTPS server on loopback, in a thread, with a certificate authority made for the occasion."""

import socket
import tempfile
import threading
from pathlib import Path

import trustme
import uvicorn
from starlette.types import ASGIApp

HOST = "127.0.0.1"


class _Uvicorn(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # A polite TLS close would wait for idle clients to answer it.
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        self.force_exit = True
        await super().shutdown(sockets)


class Server:
    def __init__(self, port: int) -> None:
        self._socket = socket.create_server((HOST, port), backlog=2048)
        # Accepted sockets inherit this. Without it, each reply waits 40 ms for a delayed ACK.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._folder = tempfile.TemporaryDirectory(prefix="foundry-sandbox-")
        self.port: int = self._socket.getsockname()[1]
        self.url = f"https://{HOST}:{self.port}"
        self.ca_file = Path(self._folder.name, "ca.pem")

    def start(self, app: ASGIApp) -> None:
        authority, certificate = trustme.CA(), Path(self._folder.name, "server.pem")
        authority.cert_pem.write_to_path(str(self.ca_file))
        # azd has no setting for ARM's address, so it comes through a tunnel and expects ARM's name.
        issued = authority.issue_cert(HOST, "localhost", "management.azure.com")
        issued.private_key_and_cert_chain_pem.write_to_path(str(certificate))
        config = uvicorn.Config(
            app,
            ssl_certfile=certificate,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="critical",
            access_log=False,
            date_header=False,
            proxy_headers=False,
            timeout_keep_alive=3600,
        )
        config.load()
        self._server = _Uvicorn(config)
        # The socket already listens, so a client need not wait for the thread.
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._socket.close()
        self._folder.cleanup()
