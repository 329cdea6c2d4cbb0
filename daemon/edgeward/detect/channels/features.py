"""What the network is told of a channel. It sees roles and shares, and no address or name."""

from enum import IntEnum
from functools import cache
from ipaddress import ip_network

import numpy as np
from numpy.typing import NDArray

from edgeward.detect.channels import rows
from edgeward.inventory.device import Device
from edgeward.net import records
from edgeward.net.packets import UDP, address_halves

Columns = dict[str, NDArray[np.generic]]


class Habits(IntEnum):
    """How freely a kind of device finds new parties. Stored, so the numbers never change."""

    UNKNOWN = 0
    FIXED = 1
    CAMERA = 2  # fixed too, but it streams to whoever watches
    MIXED = 3
    COMPUTER = 4
    APPS = 5


HABITS = {
    **dict.fromkeys(("plug", "light", "sensor", "appliance", "printer"), Habits.FIXED),
    **dict.fromkeys(("speaker", "hub", "other"), Habits.MIXED),
    **dict.fromkeys(("phone", "tv", "router"), Habits.APPS),
    "camera": Habits.CAMERA,
    "computer": Habits.COMPUTER,
}
PORTS = {
    "http_port": (80,),
    "tls_port": (443,),
    "other_web_port": (81, 591, 4443, 8000, 8008, 8080, 8081, 8088, 8443, 8888),
    "irc_port": (*range(6660, 6670), 6697, 7000),
    # Mail, push, chat, MQTT, CoAP, STUN, VPNs, remote desktops, databases, printing and games.
    "service_port": (
        *(22, 25, 110, 143, 445, 465, 500, 548, 554, 587, 631, 853, 873, 993, 995, 1119, 1194),
        *(1883, 1935, 2049, 3074, 3306, 3389, 3478, 4070, 4500, 5060, 5061, 5222, 5223, 5228),
        *(5349, 5432, 5671, 5672, 5683, 5684, 5938, 6568, 8009, 8333, 8883, 8884, 8886, 9100),
        *(19302, 22000, 22067, 25565, *range(27015, 27051), 32400, 41641, 51820),
    ),
}
# Apps reach these without a name, and they rent no machine to anyone else.
NAMELESS_SERVICES = {
    "Telegram": "91.105.192.0/23 91.108.4.0/22 91.108.8.0/21 91.108.16.0/21 91.108.56.0/22"
    " 149.154.160.0/20 185.76.151.0/24 2001:67c:4e8::/48 2001:b28:f23c::/46",
    "Meta": "31.13.24.0/21 31.13.64.0/18 57.144.0.0/14 157.240.0.0/16 179.60.192.0/22"
    " 2a03:2880::/32",
    "Apple": "17.0.0.0/8 2620:149::/32 2a01:b740::/32",
    "Valve": "155.133.224.0/19 162.254.192.0/21",
    "public resolvers": "1.0.0.0/24 1.1.1.0/24 8.8.4.0/24 8.8.8.0/24 9.9.9.0/24 149.112.112.0/24"
    " 208.67.220.0/22 2001:4860:4860::/48 2606:4700:4700::/48 2620:fe::/48",
}
HTTP_HINTS = records.REQUEST, records.POST, records.PARTIAL
SHARES = "continued", "answered", "dead", "posts"
SIZES = "bytes", "reply_bytes", "packets"
LONGEST_GAP_S = 5400  # an hour, with jitter
FEW_PARTIES = 20  # that a device of unknown kind has met, if its habits count as fixed


def has(channels: NDArray[np.void], trait: int) -> NDArray[np.bool_]:
    return np.asarray(channels["traits"] & trait != 0)


def spoke(channels: NDArray[np.void], *hints: int) -> NDArray[np.bool_]:
    return np.asarray(channels["hints"] & sum(1 << hint for hint in hints) != 0)


def is_nameless_service(channel: np.void) -> bool:
    address = int(channel["dst_hi"]), int(channel["dst_lo"])
    return any(first <= address <= last for first, last in _nameless_ranges())


@cache
def _nameless_ranges() -> list[tuple[tuple[int, int], tuple[int, int]]]:
    networks = map(ip_network, " ".join(NAMELESS_SERVICES.values()).split())
    return [(address_halves(str(each[0])), address_halves(str(each[-1]))) for each in networks]


@cache
def _port_roles() -> NDArray[np.uint8]:
    roles = np.zeros(1 << 16, np.uint8)
    for number, ports in enumerate(PORTS.values(), 1):
        roles[list(ports)] = number
    return roles


def habits_of(device: Device | None) -> Habits:
    return HABITS.get(device.kind or "", Habits.UNKNOWN) if device else Habits.UNKNOWN


def has_fixed_habits(channels: NDArray[np.void] | np.void) -> NDArray[np.bool_]:
    """Whether the device had been learned, and is a gadget or behaves like one."""
    kind, few = channels["kind"], channels["breadth"] <= FEW_PARTIES
    gadget = (kind == Habits.FIXED) | (kind == Habits.CAMERA) | ((kind == Habits.UNKNOWN) & few)
    return np.asarray(gadget & (channels["traits"] & rows.SETTLED != 0))


def is_everyday(channels: NDArray[np.void]) -> NDArray[np.bool_]:
    """TLS to a name, and UDP, are too common to mean anything but on a gadget."""
    common = (spoke(channels, records.TLS) & has(channels, rows.NAMED)) | (
        channels["protocol"] == UDP
    )
    return np.asarray(common & ~has_fixed_habits(channels))


def is_regular(channels: NDArray[np.void]) -> NDArray[np.bool_]:
    """Whether the channel is due for a look, recurs often enough, and is no upload."""
    bulk = (channels["upload"] >= 2e6) & (channels["bytes"] >= 20_000 * channels["segments"])
    due = channels["due"] & ~channels["accused"] & rows.CHECK_INS != 0
    return np.asarray(due & ~bulk & (typical_gap_s(channels) <= LONGEST_GAP_S))


def typical_gap_s(channels: NDArray[np.void]) -> NDArray[np.float64]:
    return np.asarray(np.exp(channels["log_gaps"] / np.maximum(channels["check_ins"] - 1.0, 1)))


def columns(channels: NDArray[np.void]) -> Columns:
    """While a device is being learned, nothing is told of it but that it runs apps.

    Public captures of malware are mostly of Windows, so its kind would be a false sign.
    """
    segments, gaps = np.maximum(channels["segments"], 1), np.maximum(channels["check_ins"], 3) - 2
    settled, kind = has(channels, rows.SETTLED), channels["kind"]
    roles = _port_roles()[channels["dst_port"]]
    sized = np.maximum(channels["sized"], 1)
    return {
        "check_ins": np.minimum(channels["check_ins"], 200),
        "minutes": np.minimum((channels["last_us"] - channels["first_us"]) / 6e7, 600),
        "gap_s": typical_gap_s(channels),
        "segments_per_check_in": segments / np.maximum(channels["check_ins"], 1),
        "steady": channels["steady"] / gaps,
        "loose": channels["loose"] / gaps,
        **{name: channels[name] / sized for name in ("same_size", "same_reply")},
        **{name: channels[name] / segments for name in SHARES},
        **{name: np.exp(channels[f"log_{name}"] / sized) for name in SIZES},
        "welcomed": spoke(channels, records.WELCOME),
        "udp": channels["protocol"] == UDP,
        "opened": channels["opened"] > 0,
        "opaque": (channels["opaque"] > 0) & ~spoke(channels, records.TLS, *HTTP_HINTS),
        "unread": spoke(channels, records.NO_HINT),
        "tls": spoke(channels, records.TLS),
        "http": spoke(channels, *HTTP_HINTS) & ~spoke(channels, records.TLS),
        "irc": spoke(channels, records.IRC, records.LOGIN),
        "mqtt": spoke(channels, records.MQTT),
        "ssh": spoke(channels, records.SSH),
        **{name: roles == number for number, name in enumerate(PORTS, 1)},
        "named": has(channels, rows.NAMED),
        "looked_up": has(channels, rows.LOOKED_UP),
        "dynamic_name": has(channels, rows.DYNAMIC),
        "cheap_name": has(channels, rows.CHEAP),
        "swarm": np.minimum(channels["swarm"], 100),
        "neighbour": has(channels, rows.NEIGHBOUR),
        "settled": settled,
        "fixed_habits": settled & ((kind == Habits.FIXED) | (kind == Habits.CAMERA)),
        "mixed_habits": settled & (kind == Habits.MIXED),
        "computer": settled & (kind == Habits.COMPUTER),
        "apps": kind == Habits.APPS,
        "breadth": settled * np.minimum(channels["breadth"], 300),
        "household": has(channels, rows.HOUSEHOLD),
        "similar_name": has(channels, rows.SIMILAR),
        "usual_service": has(channels, rows.USUAL_SERVICE),
        "replaces": has(channels, rows.REPLACES),
    }


def matrix(found: Columns) -> NDArray[np.float32]:
    return np.array(list(found.values()), np.float32).T
