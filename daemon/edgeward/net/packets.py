"""Decoded packets, as rows of a numpy array."""

from functools import lru_cache
from ipaddress import IPv6Address, ip_address
from socket import inet_ntoa

import numpy as np
from numpy.typing import NDArray

from edgeward.net import records

# The same layout as `Packet` in records.pxd; Cython checks that when it takes an array.
# An address is two native integers, the high and low half of its IPv6 (or IPv4-mapped) form.
PACKET = np.dtype(
    [
        ("time_us", np.int64),
        ("src_hi", np.uint64),
        ("src_lo", np.uint64),
        ("dst_hi", np.uint64),
        ("dst_lo", np.uint64),
        ("src_mac", np.uint64),  # 0 on links without one; for ARP, the address that is claimed
        ("dst_mac", np.uint64),  # 0 on links without one, Linux cooked captures among them
        ("frame", np.uint32),  # index into the batch's frames
        ("length", np.uint32),  # of the whole frame on the wire; in a tunnel, of the inner frame
        ("payload", np.uint32),  # bytes after the transport header
        ("sequence", np.uint32),  # outside TCP, the first bytes of the payload
        ("acknowledged", np.uint32),  # of a ping, the summary in decode/echo.pxd
        ("src_port", np.uint16),
        ("dst_port", np.uint16),
        ("window", np.uint16),
        ("segment_size", np.uint16),  # the MSS option of a SYN
        ("headers_end", np.uint16),  # offset in the frame at which the payload starts
        ("protocol", np.uint8),
        ("flags", np.uint8),  # TCP's
        ("header", np.uint8),  # bytes of transport header
        ("kind", np.uint8),
        ("hint", np.uint8),
        ("icmp_type", np.uint8),  # or the ARP operation
        ("icmp_code", np.uint8),
        ("quoted_protocol", np.uint8),  # of the packet inside an ICMP error; the ports are its too
        ("ident", np.uint16),  # IPv4's identification field, or the end of IPv6's flow label
        ("interface", np.uint16),
        ("checksum", np.uint16),  # or other bytes that tell like packets apart
        ("hops", np.uint8),  # time to live
        ("tunnel", np.uint8),  # 0, or what carried it; then its sender chose every field freely
        ("cut", np.uint8),  # a short snap length cut off the words that give `hint`
        ("lead", np.uint8),  # the first byte of a TCP payload
    ],
    align=True,
)

# Values of `kind`.
WHOLE, FRAGMENT, STRAY, ARP = records.WHOLE, records.FRAGMENT, records.STRAY, records.ARP
# By the value of `tunnel`.
TUNNEL_NAMES = ("", "GRE", "ERSPAN", "TZSP", "VXLAN", "Geneve")

ICMP, ICMPV6 = records.ICMP, records.ICMPV6
TCP, UDP, SCTP = records.TCP, records.UDP, records.SCTP
IPV4_MAPPED = 0xFFFF << 32


@lru_cache(256)  # an incident lists the same addresses again and again
def address_text(hi: int, lo: int) -> str:
    if hi == 0 and lo >> 32 == 0xFFFF:
        return inet_ntoa((lo & 0xFFFFFFFF).to_bytes(4))
    return str(IPv6Address(hi << 64 | lo))


@lru_cache(1024)
def address_halves(text: str) -> tuple[int, int]:
    address = ip_address(text)
    if address.version == 4:
        return 0, IPV4_MAPPED | int(address)
    return divmod(int(address), 1 << 64)


@lru_cache(1024)
def mac_text(mac: int) -> str:
    return mac.to_bytes(6).hex(":")


@lru_cache(1024)
def mac_number(text: str) -> int:
    return int(text.replace(":", ""), 16)


def skipped_text(counts: dict[str, int]) -> str:
    words = {
        "not_ip": "not IP",
        "unsupported_link": "on an unsupported link",
        "forwarded_copy": "seen on another interface",
        "duplicate": "seen twice",
        "frozen_time": "without a usable time",
    }
    return ", ".join(
        f"{count:,} {words.get(reason, reason.replace('_', ' '))}"
        for reason, count in counts.items()
        if count
    )


def is_private(hi: NDArray[np.uint64], lo: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """RFC 1918 addresses, and IPv6's unique local ones."""
    ipv4 = (lo >> 24 == 0xFFFF0A) | (lo >> 20 == 0xFFFFAC1) | (lo >> 16 == 0xFFFFC0A8)
    return np.asarray(np.where(hi == 0, ipv4, hi >> 57 == 0x7E))
