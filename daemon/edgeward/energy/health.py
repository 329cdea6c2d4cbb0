"""Heat and power supply: the usual reasons for a Pi that runs slowly."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from edgeward.energy.firmware import FirmwareError, vcgencmd
from edgeward.energy.machine import board_name, hwmon_devices, read_attribute

# The firmware's bits. Sixteen places up, each says "at some time since boot".
UNDERVOLTAGE_BIT = 0
THROTTLE_BITS = {"frequency_capped": 1, "throttled": 2, "soft_temperature_limit": 3}
SINCE_BOOT = 16

CPU_ZONES = ("cpu-thermal", "cpu_thermal", "soc-thermal", "x86_pkg_temp")


class Health(NamedTuple):
    """None or empty for what this machine does not tell."""

    celsius: float | None
    undervoltage: bool | None
    undervoltage_since_boot: bool | None
    throttling: dict[str, bool]


def read_health(root: Path) -> Health:
    celsius = _celsius(root)
    flags = _firmware_flags(root)
    if flags is not None:
        return Health(
            celsius,
            bool(flags >> UNDERVOLTAGE_BIT & 1),
            bool(flags >> UNDERVOLTAGE_BIT + SINCE_BOOT & 1),
            {reason: bool(flags >> bit & 1) for reason, bit in THROTTLE_BITS.items()},
        )
    alarms = [read_attribute(f / "in0_lcrit_alarm") for f in hwmon_devices(root, "rpi_volt")]
    return Health(celsius, "1" in alarms if any(alarms) else None, None, {})


def _celsius(root: Path) -> float | None:
    for zone in sorted((root / "sys/class/thermal").glob("thermal_zone*")):
        if read_attribute(zone / "type") in CPU_ZONES:
            with contextlib.suppress(ValueError):
                return int(read_attribute(zone / "temp")) / 1000
    return None


def _firmware_flags(root: Path) -> int | None:
    if not board_name(root).startswith("Raspberry Pi"):
        return None
    text = read_attribute(root / "sys/devices/platform/soc/soc:firmware/get_throttled")
    try:
        # The file has bare hexadecimal, and the program prints "throttled=0x50005".
        return int(text or vcgencmd("get_throttled").partition("=")[2], 16)
    except (FirmwareError, ValueError):
        return None
