"""CICFlowMeter's rows the slow way: keep every packet, cut the lists, then count."""

import math
import statistics
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from ipaddress import ip_address
from itertools import pairwise
from typing import NamedTuple

SECOND, TIMEOUT = 10**6, 120 * 10**6
FLAGS = dict(zip(("fin", "syn", "rst", "psh", "ack", "urg", "ece", "cwr"), "FSRPAUEC", strict=True))
ICMP, TCP, UDP = 1, 6, 17


class Sent(NamedTuple):
    time: int
    source: tuple[str, int]
    destination: tuple[str, int]
    protocol: int
    size: int = 0
    header: int = 0
    flags: str = ""
    window: int = 0
    numbers: tuple[int, int] = (0, 0)  # sequence and acknowledgement, or ICMP's type and code


@dataclass
class Flow:
    source: tuple[str, int]
    destination: tuple[str, int]
    named_as: tuple
    packets: list[Sent]
    earlier: list[Sent] = field(default_factory=list)  # of the flows that this one continues
    stage: str = "open"


def cut_corrected(packets):
    done, current = [], {}
    for p in packets:
        key = frozenset((p.source, p.destination)), p.protocol
        flow = current.get(key)
        reopened = flow and flow.stage == "closed" and "S" in p.flags
        if flow and (reopened or p.time - flow.packets[0].time > TIMEOUT):
            done.append(flow)
            lively = p.protocol == UDP and p.time - flow.packets[-1].time <= TIMEOUT
            if not reopened and (p.protocol == TCP or lively):
                past = flow.earlier + flow.packets
                current[key] = Flow(flow.source, flow.destination, flow.named_as, [p], past)
                continue
        elif flow and p.protocol == ICMP and not any(map(int.__eq__, p.numbers, opening(flow))):
            done.append(flow)
        elif flow:
            flow.packets.append(p)
            flow.stage = next_stage(flow, p)
            continue
        ends = (p.source, p.destination)[:: -1 if {"S", "A"} <= set(p.flags) else 1]
        current[key] = Flow(*ends, flow.named_as if flow else ends, [p])
    return done + list(current.values())


def opening(flow):
    return flow.packets[0].numbers


def next_stage(flow, p):
    if "F" in p.flags:
        finishers = {each.source for each in flow.packets if "F" in each.flags}
        if flow.stage == "one fin" and len(finishers) == 2:
            return "two fins"
        return "one fin" if flow.stage == "open" else flow.stage
    closes = "R" in p.flags or ("A" in p.flags and flow.stage == "two fins")
    return "closed" if closes else flow.stage


def cut_legacy(packets):
    def signed(end):
        return [(octet + 128) % 256 for octet in ip_address(end[0]).packed]

    done, current = [], {}
    for p in packets:
        ends = p.source, p.destination
        key = frozenset(ends), p.protocol
        flow = current.get(key)
        if not flow:
            current[key] = Flow(*ends, sorted(ends, key=signed), [p])
        elif p.time - flow.packets[0].time > TIMEOUT:
            done.append(flow)
            first = p._replace(source=flow.source)
            current[key] = Flow(flow.source, flow.destination, flow.named_as, [first])
        else:
            flow.packets.append(p)
            if "F" in p.flags:
                done.append(current.pop(key))
    return [flow for flow in done + list(current.values()) if len(flow.packets) > 1]


def share(part, whole):
    return part / whole if whole else 0


def spread(prefix, values):
    return {
        f"{prefix}_mean": share(sum(values), len(values)),
        f"{prefix}_std": statistics.stdev(values) if len(values) > 1 else 0,
        f"{prefix}_max": max(values, default=0),
        f"{prefix}_min": min(values, default=0),
    }


def gaps(packets):
    return [b.time - a.time for a, b in pairwise(packets)]


def having(packets, flag):
    return sum(FLAGS[flag] in p.flags for p in packets)


def pauses(packets):
    active, idle, began = [], [], packets[0].time
    for a, b in pairwise(packets):
        if b.time - a.time > 5 * SECOND:
            idle.append(b.time - a.time)
            active += [a.time - began] if a.time > began else []
            began = b.time
    return spread("active", active) | spread("idle", idle)


def bulks(packets, sender):
    runs, answered = [], -1
    for p in (p for p in packets if p.size):
        if p.source != sender:
            answered = p.time
        elif not runs or p.time - runs[-1][-1].time > SECOND or answered > runs[-1][0].time:
            runs.append([p])
        else:
            runs[-1].append(p)
    return [run for run in runs if len(run) >= 4]


def retransmitted(flow, sender):
    def distinct(packets):
        return len({(p.numbers, p.size, p.window) for p in packets if p.source == sender})

    new = distinct(flow.earlier + flow.packets) - distinct(flow.earlier)
    return sum(p.source == sender for p in flow.packets) - new


def one_side(flow, side, sender):
    every, first = flow.packets, flow.packets[0]
    own = [p for p in every if p.source == sender]
    sizes, runs = [p.size for p in own], bulks(every, sender)
    bulk_bytes = sum(p.size for run in runs for p in run)
    subflows = sum(gap > SECOND for gap in gaps(every))
    found = {
        "packets": len(own),
        "bytes": sum(sizes),
        **spread("len", sizes),
        **spread("iat", gaps(own)),
        "iat_total": sum(gaps(own)),
        **{flag: having(own, flag) for flag in ("psh", "urg", "rst")},
        "header_bytes": sum(p.header for p in own),
        "packets_per_s": share(len(own), max(every[-1].time - first.time, 0) / SECOND),
        "seg_avg": share(sum(sizes), len(own)),
        "bulk_bytes": share(bulk_bytes, len(runs)),
        "bulk_packets": share(sum(map(len, runs)), len(runs)),
        "bulk_rate": share(bulk_bytes, sum(run[-1].time - run[0].time for run in runs) / SECOND),
        "data_packets": sum(size > 0 for size in sizes),
        "header_min": min(p.header for p in own) if first.source == sender else 0,
        "retrans": retransmitted(flow, sender) if first.protocol == TCP else 0,
    }
    return {f"{side}_{name}": value for name, value in found.items()} | {
        f"subflow_{side}_packets": share(len(own), subflows),
        f"subflow_{side}_bytes": share(sum(sizes), subflows),
    }


def lengths(sizes):
    found = spread("len", sizes)
    return found | {"len_var": found["len_std"] ** 2}


def corrected_row(flow):
    every, first = flow.packets, flow.packets[0]
    row = one_side(flow, "fwd", flow.source) | one_side(flow, "bwd", flow.destination)
    sizes, duration = [p.size for p in every], every[-1].time - first.time
    began = datetime(1970, 1, 1) + timedelta(microseconds=first.time)
    decimals = "microseconds" if first.time % 1000 else "milliseconds"
    (a, a_port), (b, b_port) = flow.named_as
    windows = [p.window for p in every if p.source == flow.destination and p.window]
    connected = every[-1].time - (flow.earlier + every)[0].time
    return row | {
        "flow_id": f"{a}-{b}-{a_port}-{b_port}-{first.protocol}",
        **dict(zip(("src_ip", "src_port"), flow.source, strict=True)),
        **dict(zip(("dst_ip", "dst_port"), flow.destination, strict=True)),
        "protocol": first.protocol,
        "timestamp": began.isoformat(" ", decimals).removesuffix(".000"),
        "duration": duration,
        "bytes_per_s": sum(sizes) * SECOND / duration if duration else -1,
        "packets_per_s": len(every) * SECOND / duration if duration else -1,
        **spread("iat", gaps(every)),
        **lengths(sizes),
        **{f"{flag}_count": having(every, flag) for flag in FLAGS},
        "down_up_ratio": share(row["bwd_packets"], row["fwd_packets"]),
        "avg_packet_size": sum(sizes) / len(sizes),
        "fwd_init_win": first.window if first.source == flow.source else 0,
        "bwd_init_win": windows[0] if windows else 0,
        **pauses(every),
        "icmp_type": first.numbers[0] if first.protocol == ICMP else -1,
        "icmp_code": first.numbers[1] if first.protocol == ICMP else -1,
        "total_retrans": row["fwd_retrans"] + row["bwd_retrans"],
        "connection_time": connected if first.protocol in (TCP, UDP) else 0,
        "label": "NeedManualLabel",
    }


def legacy_row(flow):
    row, every, first = corrected_row(flow), flow.packets, flow.packets[0]
    sizes = [p.size for p in every]
    replies = [p for p in every if p.source == flow.destination]
    holds = {"fin": "rst", "syn": "psh", "rst": "ece", "psh": "syn"}
    holds |= {"ack": "ack", "urg": "fin", "cwr": "urg", "ece": "cwr"}
    if not row["duration"]:
        row |= {"bytes_per_s": math.inf if any(sizes) else math.nan, "packets_per_s": math.inf}
    return row | {
        "timestamp": f"{datetime.fromisoformat(row['timestamp']):%d/%m/%Y %I:%M:%S}",
        **lengths([first.size, *sizes]),
        "avg_packet_size": (first.size + sum(sizes)) / len(sizes),
        **{f"fwd_{flag}": having([first], flag) for flag in ("psh", "urg")},
        **{f"bwd_{flag}": 0 for flag in ("psh", "urg")},
        **{f"{column}_count": having([first], flag) for column, flag in holds.items()},
        "down_up_ratio": row["bwd_packets"] // row["fwd_packets"],
        **{name: 0 for name in row if "bulk" in name},
        **{name: row[name.removeprefix("subflow_")] for name in row if "subflow" in name},
        "fwd_init_win": first.window if first.protocol == TCP else -1,
        "bwd_init_win": replies[-1].window if replies and first.protocol == TCP else -1,
        "fwd_data_packets": row["fwd_data_packets"] - (first.size > 0),
        **pauses(every[:-1] if "F" in every[-1].flags else every),
        "label": "No Label",
    }


def rows(packets, dialect):
    if dialect == "corrected":
        return [corrected_row(flow) for flow in cut_corrected(packets)]
    unnamed = [p._replace(protocol=0) if p.protocol == ICMP else p for p in packets]
    return [legacy_row(flow) for flow in cut_legacy(unnamed)]
