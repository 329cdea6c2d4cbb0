from tests.energy.machines import PI4, PI5, Machine

from edgeward.energy.health import read_health


def test_a_machine_that_tells_nothing_gets_no_zeros(machine):
    machine.write("sys/class/thermal/thermal_zone0/type", "iwlwifi_1")
    machine.write("sys/class/thermal/thermal_zone0/temp", 30000)
    assert read_health(machine.root) == (None, None, None, {})


def test_the_firmware_file_is_hexadecimal_without_a_prefix(tmp_path):
    Machine(tmp_path, PI4).add_health("50005")
    throttling = {"frequency_capped": False, "throttled": True, "soft_temperature_limit": False}
    assert read_health(tmp_path) == (61.348, True, True, throttling)


def test_without_the_file_the_firmware_is_asked_and_then_hwmon(tmp_path, monkeypatch):
    machine = Machine(tmp_path, PI5)
    machine.write("sys/class/hwmon/hwmon1/name", "rpi_volt")
    machine.write("sys/class/hwmon/hwmon1/in0_lcrit_alarm", 1)
    output = machine.add_vcgencmd(monkeypatch)
    output.write_text("throttled=0x50000\n")
    assert read_health(tmp_path)[1:3] == (False, True)
    output.unlink()
    assert read_health(tmp_path)[1:] == (True, None, {})
