"""Incidents and quantities in words, the same in the terminal, the report and notifications."""

from datetime import UTC, datetime

from edgeward.detect.classes import describe
from edgeward.detect.events import Alert

SEVERITY_NAMES = {1: "high", 2: "medium", 3: "low"}
# The last second that `datetime` can show in every time zone; captures may claim later ones.
LATEST_S = 253_402_128_000


def who(alert: Alert) -> str:
    return alert.src_mac or one_of(alert.src_ip, alert.attacker_count)


def whom(alert: Alert) -> str:
    return one_of(alert.dest_ip, alert.victim_count)


def one_of(address: str, count: int) -> str:
    return address if count <= 1 else f"{address} and {count - 1:,} more"


def headline(alert: Alert) -> str:
    return f"{describe(alert.attack_class).title} from {who(alert)} to {whom(alert)}"


def sentence(alert: Alert, action: str = "") -> str:
    phase = {"start": "", "update": " goes on", "end": " has ended"}[alert.phase]
    return f"{headline(alert)}{phase}: {alert.reason}" + (f" ({action})" if action else "")


def listing(values: tuple[object, ...], count: int, most: int = 12) -> str:
    shown = values[:most]
    rest = max(count, len(values)) - len(shown)
    return ", ".join(map(str, shown)) + (f" and {rest:,} more" if rest and shown else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def local_time(time_us: int) -> datetime:
    return datetime.fromtimestamp(min(max(time_us / 1e6, 0), LATEST_S), UTC).astimezone()


def time_text(time_us: int) -> str:
    return f"{local_time(time_us):%Y-%m-%d %H:%M:%S}"


def duration_text(seconds: float) -> str:
    if seconds < 9.95:
        return f"{max(seconds, 0):.1f} s"
    whole = round(seconds)
    for size, unit, part, part_unit in ((86400, "d", 3600, "h"), (3600, "h", 60, "min")):
        if whole >= size:
            rest = whole % size // part
            return f"{whole // size} {unit}" + (f" {rest} {part_unit}" if rest else "")
    return f"{whole} s" if whole < 120 else f"{whole // 60} min"


def size_text(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if size < 999.5 or unit == "TB":
            break
        size /= 1000
    return f"{size:.3g} {unit}" if size < 999.5 else f"{size:,.0f} {unit}"


def details(alert: Alert) -> list[tuple[str, str]]:
    """Everything about one incident, as labelled lines."""
    kind = describe(alert.attack_class)
    lines = {
        "Began": time_text(alert.first_us),
        "Lasted": duration_text((alert.last_us - alert.first_us) / 1e6),
        "Attackers": listing(alert.attackers, alert.attacker_count) or alert.src_ip,
        "MAC address": alert.src_mac,
        "Source": "" if alert.src_mac else proof_text(alert),
        "Victims": listing(alert.victims, alert.victim_count) or alert.dest_ip,
        "Ports": listing(alert.ports, alert.port_count),
        "Flows": f"{alert.flows:,}" if alert.flows else "",
        "Sent": traffic_text(alert.packets_to_victim, alert.bytes_to_victim),
        "Answered": traffic_text(alert.packets_from_victim, alert.bytes_from_victim),
        "Confidence": f"{alert.confidence:.0%}",
        "Signature": f"{kind.signature_id} ({alert.attack_class})",
        "ATT&CK": kind.technique,
    }
    return [(label, value) for label, value in lines.items() if value]


def traffic_text(packets: int, size: int) -> str:
    return counted(packets, "packet") + (f", {size_text(size)}" if size else "") if packets else ""


def proof_text(alert: Alert) -> str:
    if not alert.verified:
        return "not proved by TCP handshakes, so it may be forged"
    some = f": {listing(alert.verified, 0)}" if len(alert.verified) < alert.attacker_count else ""
    return f"proved by completed TCP handshakes{some}"
