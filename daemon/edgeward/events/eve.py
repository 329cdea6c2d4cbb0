"""Events as Suricata's EVE records, which EveBox, Wazuh and Filebeat already read."""

import base64
import hashlib
import struct
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import Any

from msgspec.structs import asdict

from edgeward.events.alert import Alert, Event, Party
from edgeward.net.packets import ICMP, ICMPV6, SCTP, TCP, UDP

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
PROTOCOLS = {ICMP: "ICMP", TCP: "TCP", UDP: "UDP", 47: "GRE", ICMPV6: "IPv6-ICMP", SCTP: "SCTP"}
# ICMP requests and their replies, which Community ID treats as the two ports of one flow.
_PAIRS = {
    ICMP: ((8, 0), (13, 14), (15, 16), (10, 9), (17, 18)),
    ICMPV6: ((128, 129), (130, 131), (133, 134), (135, 136), (139, 140), (144, 145)),
}
COUNTERPARTS = {p: dict(pairs) | {b: a for a, b in pairs} for p, pairs in _PAIRS.items()}


def community_id(protocol: int, source: str, target: str, src_port: int, dest_port: int) -> str:
    """Version 1 with seed 0, after https://github.com/corelight/community-id-spec."""
    two_way = protocol not in COUNTERPARTS or src_port in COUNTERPARTS[protocol]
    if protocol in COUNTERPARTS and two_way:
        dest_port = COUNTERPARTS[protocol][src_port]
    ends = [(ip_address(source).packed, src_port), (ip_address(target).packed, dest_port)]
    (a, a_port), (b, b_port) = sorted(ends) if two_way else ends
    key = b"\0\0" + a + b + bytes([protocol, 0])
    if protocol in (TCP, UDP, SCTP, *COUNTERPARTS):
        key += struct.pack("!HH", a_port, b_port)
    return "1:" + base64.b64encode(hashlib.sha1(key, usedforsecurity=False).digest()).decode()


def eve_time(time_us: int) -> str:
    time_us = min(max(time_us, 0), 253_402_300_799_000_000)  # the last second of the year 9999
    return f"{EPOCH + timedelta(microseconds=time_us):%Y-%m-%dT%H:%M:%S.%f%z}"


def eve_record(event: Event, *, interface: str = "", blocked: bool = False) -> dict[str, Any]:
    record: dict[str, Any] = {"timestamp": eve_time(event.time_us)}
    if interface:
        record["in_iface"] = interface
    if isinstance(event, Alert):
        devices = _devices(src_device=event.src_device, dest_device=event.dest_device)
        return record | _alert_fields(event, blocked) | devices
    record |= {"event_type": "notice", "notice": {"kind": event.kind, "message": event.message}}
    if event.address:
        record["src_ip"] = event.address
    if event.mac:
        record["ether"] = {"src_mac": event.mac}
    return record | _devices(src_device=event.device)


def _devices(**parties: Party | None) -> dict[str, Any]:
    return {key: asdict(party) for key, party in parties.items() if party}


def _alert_fields(alert: Alert, blocked: bool) -> dict[str, Any]:
    kind = alert.kind
    fields: dict[str, Any] = {
        "flow_id": alert.incident_id,
        # Only its start is an alert, so that whatever counts alerts counts each attack once.
        "event_type": "alert" if alert.phase == "start" else "incident",
        "src_ip": alert.src_ip,
        "dest_ip": alert.dest_ip,
    }
    if alert.arp:
        fields |= {"proto": "ARP", "ether": {"src_mac": alert.src_mac}}
    else:
        fields["proto"] = PROTOCOLS.get(alert.protocol, f"{alert.protocol:03}")
        if alert.protocol in COUNTERPARTS:
            fields |= {"icmp_type": alert.src_port, "icmp_code": alert.dest_port}
        elif alert.protocol in (TCP, UDP, SCTP):
            fields |= {"src_port": alert.src_port, "dest_port": alert.dest_port}
        fields["community_id"] = community_id(
            alert.protocol, alert.src_ip, alert.dest_ip, alert.src_port, alert.dest_port
        )
    if alert.posed_as and alert.src_mac:
        fields["ether"] = {"src_mac": alert.src_mac}
    metadata = {"attack_class": [alert.attack_class], "reason": [alert.reason]}
    if alert.posed_as:
        metadata["posed_as"] = [alert.posed_as]
    if kind.technique:
        metadata["mitre_technique_id"] = [kind.technique]
    return fields | {
        "alert": {
            "action": "blocked" if blocked else "allowed",
            "gid": 1,
            "signature_id": kind.signature_id,
            "rev": 1,
            "signature": f"Edgeward: {kind.title}",
            "category": kind.category,
            "severity": kind.severity,
            "metadata": metadata,
        },
        "flow": {
            "pkts_toserver": alert.packets_to_victim,
            "pkts_toclient": alert.packets_from_victim,
            "bytes_toserver": alert.bytes_to_victim,
            "bytes_toclient": alert.bytes_from_victim,
            "start": eve_time(alert.first_us),
            "end": eve_time(alert.last_us),
        },
        "incident": {
            "id": alert.incident_id,
            "phase": alert.phase,
            "reason": alert.reason,
            "confidence": round(alert.confidence, 4),
            "flows": alert.flows,
            "attackers": list(alert.attackers),
            "attacker_count": alert.attacker_count,
            "victims": list(alert.victims),
            "victim_count": alert.victim_count,
            "ports": list(alert.ports),
            "port_count": alert.port_count,
            "open_ports": list(alert.open_ports),
            "storm": alert.storm,
            "advice": kind.advice,
            "verified": list(alert.verified),
            "distributed": alert.distributed,
        },
    }
