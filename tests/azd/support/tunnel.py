"""Points the real azd at a sandbox: a sign-in endpoint, and a proxy that forwards nothing."""

import json
import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "only-for-tests"


class Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        """ARM's name leads to the sandbox, and every other name nowhere."""
        if self.path != "management.azure.com:443":
            self.refuse()
            return
        self.send_response(200)
        self.end_headers()
        with socket.create_connection(("127.0.0.1", self.server.sandbox.port)) as inner, suppress(OSError):
            other = {self.connection: inner, inner: self.connection}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def do_POST(self):
        if not self.path.startswith("/token?") or self.headers["Authorization"] != f"Bearer {KEY}":
            self.refuse()
            return
        (scope,) = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["scopes"]
        token = self.server.sandbox.token(scope.removesuffix("/.default"))
        self.send_response(200)
        self.end_headers()
        reply = {"status": "success", "token": token, "expiresOn": "2100-01-01T00:00:00Z"}
        self.wfile.write(json.dumps(reply).encode())

    def refuse(self):
        self.server.refused.append(self.path)
        self.send_error(403)

    do_GET = refuse

    def log_message(self, *arguments):
        pass


class Tunnel(ThreadingHTTPServer):
    def __init__(self, sandbox):
        super().__init__(("127.0.0.1", 0), Handler)
        self.sandbox, self.refused = sandbox, []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def environment(self):
        url = f"http://127.0.0.1:{self.server_port}"
        proxies = dict.fromkeys(["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"], url)
        direct = dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1")
        return proxies | direct | {"AZD_AUTH_ENDPOINT": url, "AZD_AUTH_KEY": KEY}
