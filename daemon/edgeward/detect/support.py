"""The least activity that can be called an attack of each class.

The networks give the verdict. This only keeps one from calling three packets a flood, and marks
the rows of a training attack that come too early to be told from ordinary traffic.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.floating[Any]]

SUPPORT_FEATURES = (
    *("opens_with_reply", "age", "talked", "closed", "denials", "says_partial", "says_mqtt"),
    *("is_icmp", "to_botnet_port", "to_mqtt_port"),
    *("source_peers_200s", "pair_peers_200s", "sweep_peers_200s"),
    *("target_packets_2s", "target_packets_20s"),
    *("service_flows_20s", "service_packets_2s", "service_packets_20s", "service_open"),
    *("channel_flows_200s", "channel_denials", "channel_packets_200s"),
)


def supported(attack_class: str, row: Mapping[str, Column]) -> NDArray[np.bool_]:
    asking: NDArray[np.bool_] = row["opens_with_reply"] == 0
    match attack_class:
        case "port_scan":
            return asking & (row["talked"] < 1) & (row["pair_peers_200s"] >= 9.5)
        case "host_sweep":
            return asking & (row["sweep_peers_200s"] >= 11.5)
        case "botnet_scan":  # a bot may spread its probes over several ports
            spread = (row["to_botnet_port"] > 0) & (row["source_peers_200s"] >= 11.5)
            return asking & (row["sweep_peers_200s"] >= np.where(spread, 3.5, 11.5))
        case "syn_flood" | "udp_flood" | "ddos_reflection":
            flooded = (row["target_packets_20s"] >= 80) & (row["target_packets_2s"] >= 30)
            return flooded & (row["is_icmp"] < 1)
        case "icmp_flood":
            # mtr sends up to 30 pings a second, and every other flood brings some errors with it.
            least = np.maximum(80, row["target_packets_2s"] / 5)
            return (row["is_icmp"] > 0) & (row["service_packets_2s"] >= least)
        case "http_flood":
            return (row["service_flows_20s"] >= 40) | (row["service_packets_20s"] >= 500)
        case "mqtt_dos":
            return supported("http_flood", row) & (row["says_mqtt"] + row["to_mqtt_port"] > 0)
        case "slow_http":
            return row["service_open"] >= 30
        case "brute_force":
            return (row["channel_flows_200s"] >= 3.5) | (row["channel_denials"] >= 4.5)
        case "botnet_c2":
            return row["channel_flows_200s"] >= 8
        case "tunnel":
            return row["channel_packets_200s"] >= 50
    return np.ones(len(asking), np.bool_)


def ripe(attack_class: str, row: Mapping[str, Column]) -> NDArray[np.bool_]:
    """Every connection begins with little data, and a login has not failed while it goes on."""
    seconds = row["age"] / 10
    match attack_class:
        case "slow_http":
            blatant = (row["says_partial"] > 0) | (row["service_open"] >= 80)
            return seconds >= np.where(blatant, 1.9, 7.9)
        case "brute_force":
            return (row["closed"] > 0) | (row["denials"] > 0) | (seconds >= 7.9)
    return np.ones(len(seconds), np.bool_)
