"""Contact with what the owner has listed. The rules are in listed_contacts.py."""

from collections.abc import Hashable

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from edgeward.decode.names import Names
from edgeward.detect.detector import Findings, Shared, Sighting
from edgeward.detect.listed_contacts import Contact, ListedContacts
from edgeward.detect.parties import PartyDetector

# A list of advertisers would otherwise give a laptop hundreds of incidents.
MAX_PER_DEVICE = 8
ANSWER_WITHIN_US = 1_000_000
DNS_PORT = 53


class ListedDetector(PartyDetector):
    """One incident for each device and entry. Without lists it does nothing."""

    name = "listed"

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self._contacts: ListedContacts | None = None

    def configure(self) -> None:
        lists, inventory = self.shared.host_lists, self.shared.inventory
        self._contacts = ListedContacts(lists, inventory.proved_macs) if lists else None

    def on_names(self, names: Names) -> Findings:
        if not self._contacts:
            return ()
        return self._sightings(self._contacts.read_names(names.records, names.buffer))

    def on_packets(self, packets: NDArray[np.void]) -> Findings:
        return self._sightings(self._contacts.read_packets(packets)) if self._contacts else ()

    def evictions(self) -> dict[str, int]:
        return {"listed_findings": self._contacts.gate.refused} if self._contacts else {}

    def _sightings(self, contacts: list[Contact]) -> Findings:
        if not contacts:
            return ()
        # A question that has its answer at hand is told with the address, and not the resolver's.
        sightings: list[Sighting] = []
        latest: dict[Hashable, int] = {}
        for contact in contacts:
            sighting = self._describe(contact)
            at = latest.get(sighting.key)
            if at is not None and sighting.time_us - sightings[at].time_us < ANSWER_WITHIN_US:
                sightings[at] = sighting._replace(time_us=sightings[at].time_us)
            else:
                latest[sighting.key] = len(sightings)
                sightings.append(sighting)
        return sightings

    def _describe(self, contact: Contact) -> Sighting:
        message, entry = contact.message, contact.entry
        subject = contact.name or message.dest_ip
        did = "contacted" if contact.connects else "looked up"
        where = "which is" if subject == entry else f"and {entry} is"
        reason = f"it {did} {subject}, {where} on your list {contact.title}"
        alert = message.alert("listed_host", reason, message.time_us)
        alert = replace(alert, conclusive=contact.connects and message.dest_port != DNS_PORT)
        key = alert.attack_class, message.src_ip, entry
        if key not in self.parties and self._open_of(message.src_ip) >= MAX_PER_DEVICE:
            key = alert.attack_class, message.src_ip, ""
            alert = replace(alert, reason=f"{reason}; this incident stands for all further ones")
        return self.sighting(key, alert)

    def _open_of(self, address: str) -> int:
        return sum(isinstance(key, tuple) and key[1] == address for key in self.parties)
