"""Tasmota and Shelly smart plugs, asked over HTTP at the configured address and at no other."""

import base64
import hashlib
import re
import secrets
from abc import abstractmethod
from typing import Any
from urllib.parse import quote

import msgspec

from edgeward.energy.meters.base import Meter, MeterError
from edgeward.energy.settings import EnergySettings

TIMEOUT_S = 3.0
MAX_REPLY_BYTES = 64 * 1024
WRONG_PASSWORD = "the plug refuses the password; check energy.plug_password"


class Plug(Meter):
    interval_s = 5.0

    def __init__(self, settings: EnergySettings) -> None:
        self._settings = settings
        self.origin = f"the {self.name.title()} plug, power supply included"

    def read(self) -> float:
        try:
            return msgspec.convert(self._watts(self._settings.plug_channel), float)
        except (LookupError, TypeError, ValueError, RecursionError):
            raise MeterError(
                f"the reply has no watts for outlet {self._settings.plug_channel}; "
                f"is it a {self.name.title()} plug that measures power?"
            ) from None

    @abstractmethod
    def _watts(self, channel: int) -> object: ...

    def _authorization(self, challenge: str, target: str) -> str:
        return ""

    def _get(self, target: str, authorization: str = "") -> Any:
        # Unlike the larger clients, this one follows no redirect or proxy, and buffers no reply.
        import http.client

        host, port = self._settings.plug_endpoint()
        connection = http.client.HTTPConnection(host, port, timeout=TIMEOUT_S)
        try:
            headers = {"Authorization": authorization} if authorization else {}
            connection.request("GET", target, headers=headers)
            with connection.getresponse() as reply:
                body = reply.read(MAX_REPLY_BYTES)
        except (OSError, http.client.HTTPException) as error:
            # The error's own text may repeat the request, and Tasmota's password is in that.
            reason = getattr(error, "strerror", None) or type(error).__name__
            raise MeterError(f"no answer from {host}:{port} ({reason})") from None
        finally:
            connection.close()
        if reply.status == 401:
            answer = self._authorization(reply.getheader("WWW-Authenticate", ""), target)
            if authorization or not answer:
                raise MeterError(WRONG_PASSWORD)
            return self._get(target, answer)
        if reply.status != 200:
            raise MeterError(
                f"{host}:{port} answers HTTP {reply.status}; is it a {self.name.title()} plug?"
            )
        return msgspec.json.decode(body)


class Tasmota(Plug):
    name = "tasmota"

    def _watts(self, channel: int) -> object:
        user, password = self._settings.plug_user, self._settings.plug_password
        login = f"user={quote(user, '')}&password={quote(password, '')}&" if password else ""
        reply = self._get(f"/cm?{login}cmnd=Status%2010")
        if "WARNING" in reply:  # older firmware says so with status 200
            raise MeterError(WRONG_PASSWORD)
        power = reply["StatusSNS"]["ENERGY"]["Power"]
        return (power if isinstance(power, list) else [power])[channel]


class Shelly(Plug):
    name = "shelly"
    _has_rpc: bool | None = None  # from the second generation on

    def _watts(self, channel: int) -> object:
        has_rpc, self._has_rpc = self._has_rpc, None  # after a failure, it may be another plug
        if has_rpc is None:
            has_rpc = "gen" in self._get("/shelly")
        if has_rpc:
            status = self._get("/rpc/Shelly.GetStatus")
            part = f"switch:{channel}"
            watts = status[part if part in status else f"pm1:{channel}"]["apower"]
        else:
            meter = self._get("/status")["meters"][channel]
            if not meter["is_valid"]:
                raise MeterError("the plug marks its own reading as invalid")
            watts = meter["power"]
        self._has_rpc = has_rpc
        return watts

    def _authorization(self, challenge: str, target: str) -> str:
        user, password = self._settings.plug_user, self._settings.plug_password
        if not password:
            return ""
        if challenge.startswith("Digest"):
            return digest_answer(challenge, user, password, target, secrets.token_hex(8))
        return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def digest_answer(challenge: str, user: str, password: str, target: str, cnonce: str) -> str:
    """RFC 7616 with SHA-256, which urllib lacks before Python 3.14."""

    def digest(*parts: str) -> str:
        return hashlib.sha256(":".join(parts).encode()).hexdigest()

    fields = dict(re.findall(r'\b(realm|nonce)="([^"]*)"', challenge))
    realm, nonce, count = fields["realm"], fields["nonce"], "00000001"
    secret = digest(user, realm, password)
    response = digest(secret, nonce, count, cnonce, "auth", digest("GET", target))
    return (
        f'Digest username="{user}", realm="{realm}", nonce="{nonce}", uri="{target}", '
        f'algorithm=SHA-256, qop=auth, nc={count}, cnonce="{cnonce}", response="{response}"'
    )
