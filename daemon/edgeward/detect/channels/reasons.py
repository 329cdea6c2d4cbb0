"""Says in plain words what speaks against a channel."""

from typing import NamedTuple

import numpy as np

from edgeward.base.format import duration_text, size_text
from edgeward.detect.channels import rows
from edgeward.detect.channels.features import columns, has_fixed_habits
from edgeward.net.packets import TCP


class Reason(NamedTuple):
    text: str
    conclusive: bool  # it rests on more than timing and novelty


def check_in_reason(channel: np.void, party: str) -> Reason:
    facts = {
        name: float(column[0])
        for name, column in columns(np.frombuffer(channel.tobytes(), channel.dtype)).items()
    }
    port, count = _port(channel), f"{channel['check_ins']:,} times in {_span(channel)}"
    every = f"{'about ' * (facts['steady'] < 0.8)}every {duration_text(facts['gap_s'])}"
    if facts["dead"] > 0.5:
        what = f"keeps calling {party} on {port}, which does not answer: {count}"
    elif facts["continued"] > 0.5:
        what = f"has kept a connection to {party} on {port} alive for {_span(channel)}"
    else:
        what = f"checks in with {party} on {port} {every}, {count}"
    bare = not facts["named"] and not facts["neighbour"] and facts["opened"]
    web_port = facts["http_port"] or facts["tls_port"]
    strong = {
        "it speaks IRC, as many botnets do": facts["irc"],
        "what it sends is neither HTTP nor TLS": facts["opaque"] and web_port,
        "the name is from a free dynamic DNS or tunnel service": facts["dynamic_name"],
        "it posts in plain HTTP, and is never told that this worked": (
            facts["posts"] > 0.5 and facts["reply_bytes"] > 1.5 and not facts["welcomed"]
        ),
        "it never looked the address up or named it": bare,
    }
    weak = {
        "it never looked that name up": facts["named"] and not facts["looked_up"],
        "its protocol is unknown": facts["opaque"] and not web_port,
        _novelty(channel): facts["settled"],
    }
    signs = [sign for sign, holds in (strong | weak).items() if holds]
    # Some makers' devices do without names, so that proves something only of one that did not.
    habitual = facts["usual_service"] or not facts["settled"]
    proofs = sum(map(bool, strong.values())) - bool(bare and habitual)
    return Reason("; ".join([what, *signs]), proofs > 0)


def upload_reason(channel: np.void, party: str, habit: float) -> Reason:
    traits = int(channel["traits"])
    text = (
        f"sent {size_text(float(channel['bytes']))} to {party} on {_port(channel)} in"
        f" {_span(channel)}; it had never talked to that party, and seldom sends a new one over"
        f" {size_text(max(habit, 1e6))}"
    )
    improper = not traits & rows.LOOKED_UP or traits & rows.DYNAMIC
    return Reason(text, bool(improper and has_fixed_habits(channel)))


def _novelty(channel: np.void) -> str:
    whom = "this device" if channel["traits"] & rows.HOUSEHOLD else "the whole network"
    return f"the party is new to {whom}" + (
        ", and this device's habits are fixed" if has_fixed_habits(channel) else ""
    )


def _port(channel: np.void) -> str:
    return f"{'TCP' if channel['protocol'] == TCP else 'UDP'} port {channel['dst_port']}"


def _span(channel: np.void) -> str:
    return duration_text((channel["last_us"] - channel["first_us"]) / 1e6)
