"""Events for tests."""

import time
from ipaddress import ip_address

from msgspec.structs import replace

from edgeward.events.alert import Alert, Notice
from edgeward.events.entries import Entry, IncidentRecord
from edgeward.events.eve import eve_record
from edgeward.inventory.device import Device, Holding

T0_US = 1_798_761_600_000_000  # 2027-01-01 00:00 UTC
SCAN = Alert(
    incident_id=1001,
    phase="start",
    attack_class="port_scan",
    reason="1,012 ports on one host in 6 s, 99% unanswered",
    confidence=0.98,
    time_us=T0_US + 6_000_000,
    first_us=T0_US,
    last_us=T0_US + 6_000_000,
    src_ip="192.0.2.7",
    dest_ip="198.51.100.9",
    src_port=40000,
    dest_port=22,
    protocol=6,
    attackers=("192.0.2.7",),
    victims=("198.51.100.9",),
    ports=(22, 23, 80),
    port_count=1012,
    flows=1012,
    packets_to_victim=1012,
    bytes_to_victim=60720,
)


def alert(**changes):
    return replace(SCAN, **changes)


def entry(**changes):
    event = alert(**changes)
    return Entry(event, eve_record(event))


def notice(message="a new device", kind="new_device"):
    event = Notice(kind=kind, message=message, time_us=T0_US)
    return Entry(event, eve_record(event))


def incident(**changes):
    event = alert(**changes)
    return IncidentRecord(event, "lan", ongoing=event.phase != "end")


def device(address="192.0.2.7", packets=10, **more):
    number = ip_address(address).packed[-1]
    times = {"first_us": T0_US, "last_us": T0_US + 1}
    mac = f"02:00:00:00:00:{number:02x}"
    counts = {"packets": packets, "bytes_sent": 60 * packets, "bytes_received": 40 * packets}
    holdings = [Holding(address, **times, carriers=[mac], proved=True)]
    return Device(id=number, mac=mac, holdings=holdings, **times | counts | more)


def eventually(condition, seconds=30):
    """The condition's first true value. The deadline is generous, for loaded machines."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return value
