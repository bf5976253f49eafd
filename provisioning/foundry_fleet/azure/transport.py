"""One request over azure-core's pipeline: JSON in, JSON or an AzureFailure out, never resent unasked."""

import os
import ssl
import time
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import requests
from azure.core import PipelineClient
from azure.core.exceptions import AzureError
from azure.core.pipeline.policies import BearerTokenCredentialPolicy, RequestIdPolicy, UserAgentPolicy
from azure.core.pipeline.transport import RequestsTransport
from azure.core.rest import HttpRequest, HttpResponse
from requests.adapters import HTTPAdapter
from requests.utils import DEFAULT_CA_BUNDLE_PATH

from foundry_fleet.azure.signin import ARM_SCOPE, FOUNDRY_SCOPE, SignIn
from foundry_fleet.errors import FleetError
from foundry_fleet.failures import AzureFailure

POOL_SIZE = 128
_CONNECT_SECONDS = 20
_DATE_PRECISION_SECONDS = 2  # a Date header is cut to the second, and servers cache it for another


class Reply(NamedTuple):
    body: Any
    headers: Any


class Transport:
    def __init__(self, signin: SignIn) -> None:
        self.clock_offset = 0.0  # ARM's clock minus ours
        self._session = requests.Session()
        self._session.mount("https://", _SharedTrustAdapter())
        self._clients = {scope: self._client(signin, scope) for scope in (ARM_SCOPE, FOUNDRY_SCOPE)}

    def _client(self, signin: SignIn, scope: str) -> Any:
        policies: list[Any] = [
            RequestIdPolicy(),
            UserAgentPolicy(user_agent="foundry-fleet"),
            BearerTokenCredentialPolicy(signin, scope),  # type: ignore[arg-type]
        ]
        transport = RequestsTransport(session=self._session, session_owner=False)
        return PipelineClient("", policies=policies, transport=transport)

    def send(self, scope: str, request: HttpRequest, doing: str, timeout: float) -> Reply:
        if not request.url.lower().startswith("https://"):
            raise FleetError(f"{request.url} is not an HTTPS address.", "Check FLEET_ARM_ENDPOINT.")
        sent = time.time()
        try:
            response = self._clients[scope].send_request(
                request, connection_timeout=_CONNECT_SECONDS, read_timeout=timeout
            )
        except AzureError as error:
            raise AzureFailure(doing, 0, "", str(error)) from None
        if scope == ARM_SCOPE and (date := response.headers.get("Date")):
            stamp = parsedate_to_datetime(date).timestamp()
            least, most = stamp - time.time(), stamp + _DATE_PRECISION_SECONDS - sent
            self.clock_offset = min(max(least, self.clock_offset), most)
        try:
            body = response.json() if response.content else None
        except ValueError:
            status = response.status_code if response.status_code >= 300 else 502
            raise _failure(doing, response, {}, status) from None
        if response.status_code >= 300:
            raise _failure(doing, response, body, response.status_code)
        return Reply(body, response.headers)

    def close(self) -> None:
        self._session.close()


def _failure(doing: str, response: HttpResponse, body: Any, status: int) -> AzureFailure:
    error = body.get("error", body) if isinstance(body, dict) else None
    error = error if isinstance(error, dict) else {}
    said = error.get("message") or error.get("detail") or response.text() or response.reason
    headers = response.headers
    extra = error.get("additionalInfo")  # a mapping from Foundry, a list from ARM
    retry_after = headers.get("Retry-After", "")
    return AzureFailure(
        doing,
        status,
        str(error.get("code") or error.get("title") or ""),
        str(said),
        (isinstance(extra, dict) and extra.get("request_id"))
        or headers.get("x-ms-request-id")
        or headers.get("apim-request-id")
        or headers.get("x-request-id", ""),
        float(retry_after) if retry_after.replace(".", "", 1).isdecimal() else 0,
    )


class _SharedTrustAdapter(HTTPAdapter):
    """Parses the CA bundle once. requests would do it for each of a hundred connections."""

    def __init__(self) -> None:
        bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        location = bundle or DEFAULT_CA_BUNDLE_PATH
        try:
            self._trust = ssl.create_default_context(cafile=location)
        except OSError as error:
            raise FleetError(f"Cannot load {location}: {error}", "Check REQUESTS_CA_BUNDLE.") from None
        super().__init__(pool_connections=POOL_SIZE, pool_maxsize=POOL_SIZE)

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, _ = super().build_connection_pool_key_attributes(request, True, cert)
        return host, {"ssl_context": self._trust, "cert_reqs": "CERT_REQUIRED"}

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """The shared context verifies."""
