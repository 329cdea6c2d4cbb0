"""Password guessing at any pace, from logins whose outcome was read. See login_table.py."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edgeward.base.format import duration_text
from edgeward.decode.logins import SERVICE_NAMES
from edgeward.detect.detector import Detector, Findings, Shared, Sighting
from edgeward.detect.guessers import Guessers
from edgeward.detect.login_tally import GUESSED, GUESSING
from edgeward.detect.saved_rows import pack_rows, unpack_rows
from edgeward.detect.tally_rows import flow_fields
from edgeward.events.alert import Notice
from edgeward.events.alert_text import named
from edgeward.net.packets import address_text

HOUR_US = 3_600_000_000
MAX_NOTICES_AN_HOUR = 8
UNPROVED_EVERY_US = 100_000


class GuessingDetector(Detector):
    """One incident for each source that guesses, or for each crowd of them at one service."""

    name = "guessing"

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self._table = shared.logins
        self._notices_us, self._notices = -HOUR_US, 0
        self._unproved_us = 0

    def on_logins(self, logins: NDArray[np.void]) -> Findings:
        at = 0
        while at < len(logins):
            at, due = self._table.add(logins, at)
            for what, slot in due:
                tally = self._table.rows[slot].copy()
                if not (tally["verified"] or self._may_tell_unproved(int(tally["seen_us"]))):
                    continue
                if what == GUESSING:
                    yield self._guessing(tally, self._table.patience_us(slot))
                elif what == GUESSED:
                    yield self._guessed(tally)
                else:
                    yield from self._stale(tally)

    def evictions(self) -> dict[str, int]:
        return {"logins": self._table.table.evictions}

    def save(self) -> bytes:
        return pack_rows(self._table.export())

    def restore(self, state: bytes) -> None:
        self._table.restore(unpack_rows(state, self._table.rows.dtype))

    def _may_tell_unproved(self, now_us: int) -> bool:
        """A token bucket, as a few forged packets would otherwise cost the making of an alert."""
        if self._unproved_us - now_us > 100 * UNPROVED_EVERY_US:
            return False
        self._unproved_us = max(self._unproved_us, now_us) + UNPROVED_EVERY_US
        return True

    def _guessing(self, tally: Any, patience_us: int) -> Sighting:
        guessers, time_us = Guessers(self._table, tally), int(tally["last_us"])
        return Sighting(guessers.key, time_us, time_us, guessers.alert, patience_us / 1e6)

    def _guessed(self, pair: Any) -> Sighting:
        guessing = Guessers.around(self._table, pair).alert(mention_login=False)
        flow = flow_fields(pair)
        source, victim, port = flow["src_ip"], flow["dest_ip"], flow["dest_port"]
        alert = replace(
            guessing,
            **flow,
            attack_class="guessed_password",
            reason=f"a login to {SERVICE_NAMES[pair['service']]} on port {port} succeeded,"
            f" after {guessing.reason}",
            time_us=int(pair["seen_us"]),
            last_us=int(pair["seen_us"]),
            attackers=(source,),
            victims=(victim,),
            ports=(port,),
            attacker_count=1,
            victim_count=1,
            port_count=1,
            verified=(source,) if pair["verified"] else (),
            distributed=False,
            flows=guessing.flows + 1,
        )
        return Sighting.of((source, victim, port), alert)

    def _stale(self, pair: Any) -> Iterator[Notice]:
        now_us = int(pair["last_us"])
        if not pair["verified"]:
            return
        if now_us - self._notices_us >= HOUR_US:
            self._notices_us, self._notices = now_us, 0
        self._notices += 1
        if self._notices > MAX_NOTICES_AN_HOUR:
            return
        client = address_text(int(pair["src_hi"]), int(pair["src_lo"]))
        server = address_text(int(pair["dst_hi"]), int(pair["dst_lo"]))
        device = self.shared.inventory.by_address(client)
        party = device.party() if device else None
        who = named(client, party)
        service = SERVICE_NAMES[pair["service"]]
        secret = "password or key" if service == "SSH" else "password"
        what = f"one {secret}" if pair["guesses"] == 1 else "the same few passwords"
        message = (
            f"{who} has failed {pair['failures']:,} {service} logins at {server}"
            f" port {pair['dst_port']} in {duration_text((now_us - pair['first_us']) / 1e6)},"
            f" seemingly with {what}. Its {secret} is most likely out of date"
        )
        if self._notices == MAX_NOTICES_AN_HOUR:
            message += ". More such devices are not reported for an hour"
        mac = (party and party.mac) or ""
        yield Notice(
            kind="stale_password",
            message=message,
            time_us=now_us,
            address=client,
            mac=mac,
            device=party,
        )
