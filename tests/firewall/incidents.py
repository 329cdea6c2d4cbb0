"""Hand-built incidents and model cards."""

import itertools
from dataclasses import replace

from edgeward.events.alert import Alert
from edgeward.events.classes import describe
from edgeward.inventory.device import Device, Holding
from edgeward.inventory.inventory import Inventory
from edgeward.models.bundle import Card

TCP, UDP = 6, 17
_CHANNEL = replace(describe("channel"), response="restrict_party")
_ids = itertools.count(1)


def card(young_flows=True, **captures):
    return Card(
        name="mine",
        architecture="maxout",
        features=("duration",),
        dialect="corrected",
        classes=("benign", "port_scan"),
        young_flows=young_flows,
        results={"captures": captures} if captures else {},
    )


FIT = card(benign=600, benign_alarmed=3)


def incident(attack_class, attacker, victim, port=80, protocol=TCP, **changes):
    fields = {
        "incident_id": next(_ids),
        "phase": "start",
        "attack_class": attack_class,
        "reason": "what the detector saw",
        "confidence": 0.99,
        "time_us": 10_000_000,
        "first_us": 9_000_000,
        "last_us": 10_000_000,
        "src_ip": attacker,
        "dest_ip": victim,
        "dest_port": port,
        "protocol": protocol,
        "attackers": (attacker,),
        "victims": (victim,),
        "ports": (port,),
        "port_count": 1,
        "flows": 500,
    }
    return Alert(**(fields | changes))


def guessing(attacker, victim, **changes):
    proof = {"verified": (attacker,), "refusals": 12}
    return incident("brute_force", attacker, victim, 22, **(proof | changes))


def request_flood(attacker, victim, port=80, **changes):
    return incident("http_flood", attacker, victim, port, verified=(attacker,), **changes)


def sweep(attacker, victims, port=23, **changes):
    many = {"victims": tuple(victims), "victim_count": len(victims)}
    return incident("host_sweep", attacker, victims[0], port, **(many | changes))


def channel(device, party, port=443, **changes):
    fields = {"conclusive": True, "flows": 1, "own_class": _CHANNEL}
    return incident("channel", device, party, port, **(fields | changes))


def station(number, mac, *addresses, **changes):
    """A device that has held a conversation from each of its addresses."""
    carriers = [changes.get("via") or mac]
    held = [Holding(address, 0, n, carriers, proved=True) for n, address in enumerate(addresses)]
    return Device(id=number, mac=mac, first_us=0, last_us=0, holdings=held, proved=True, **changes)


def inventory(*devices):
    known = Inventory()
    known.restore(devices)
    return known


def scan(attacker, victim, **changes):
    return incident(
        "port_scan", attacker, victim, ports=tuple(range(1, 65)), port_count=900, **changes
    )


def spoofed_flood(attacker, victim, port=80, attack_class="syn_flood", **changes):
    return incident(attack_class, attacker, victim, port, distributed=True, **changes)
