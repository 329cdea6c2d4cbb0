"""Memory, descriptors and disk use stay flat. `pytest -m proof -s` prints the figures."""

import json
import random
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml
from tests.notify.receivers import free_port, web_hook
from tests.service.running import WATTS, usage
from tests.support import ROOT, edgeward

from edgeward.events.entries import Selection
from edgeward.store.history import reading
from edgeward_training.lab import servers

# Small caps, so that every file reaches its own within the test.
CAPS = {"log_mb": 0.1, "history_days": 1, "evidence": {"max_mb": 0.1}}


def simulate(folder, hours, *steps, **alerts):
    config = {"state_dir": "state", "energy": WATTS, "metrics": {"listen": ""}, "alerts": alerts}
    config["traffic"] = {"days": 1}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "tests.service.simulation", folder / "config.yaml", str(hours)]
    result = subprocess.run(
        [*command, *steps], cwd=ROOT, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr[-2000:]
    assert "Traceback" not in result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def test_clock_steps_of_years_cost_no_alert_and_no_history(tmp_path):
    simulate(tmp_path, 4, "0:-57", "1:57", "2:20", "3:-20")
    with reading(tmp_path / "state") as history:
        incidents = [each.alert for each in history.incidents(Selection())]
        assert {f"10.77.1.{n}" for n in range(10, 40)} <= {
            a for d in history.devices() for a in d.addresses
        }
    assert [each.src_ip for each in incidents] == [f"198.19.0.{n}" for n in range(1, 13)]
    assert all(each.phase == "end" and each.last_us - each.first_us < 5e6 for each in incidents)
    years = [time.gmtime(each.first_us / 1e6).tm_year for each in incidents]
    assert years[::3] == [1970, 2027, 2046, 2027]
    report = edgeward("report", "--state-dir", tmp_path / "state", "-o", tmp_path / "report.html")
    assert "12 incidents" in report.stdout


@pytest.mark.proof
@pytest.mark.timeout(1800)
def test_a_simulated_week(tmp_path):
    days, log = simulate(tmp_path, 7 * 24, **CAPS, webhook=f"http://127.0.0.1:{free_port()}")
    print(*days, sep="\n")
    settled, last = days[2], days[6]
    assert log.count("Port scan from") - log.count("goes on") - log.count("has ended") == 7 * 72
    assert last["peak_mb"] <= 128
    # Each new scanner leaves 3 objects in the week's offences, and 3 in a cache of 1,024 addresses.
    assert last["objects"] < settled["objects"] + 2000 + 4 * 72 * 6
    assert last["anonymous_mb"] < settled["anonymous_mb"] + 2
    assert last["disk_mb"] < settled["disk_mb"] + 0.3
    assert last["descriptors"] <= min(day["descriptors"] for day in days) + 3  # one may be in use
    assert last["threads"] == settled["threads"]


def cpu_seconds(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def files(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in folder.rglob("*")}


@pytest.mark.root
@pytest.mark.proof
@pytest.mark.timeout(600)
def test_an_idle_link_costs_next_to_no_cpu_and_no_writes(service):
    service.configure(capture={"filter": "tcp"})
    service.start()
    time.sleep(70)  # past the one notice that the link is silent
    assert service.log().count("has seen no packets") == 1
    before, spent_s = files(service.state), cpu_seconds(service.process.pid)
    time.sleep(120)
    share = (cpu_seconds(service.process.pid) - spent_s) / 120
    print(f"idle: {share:.3%} of a core", usage(service.process.pid, service.state))
    assert share <= 0.003
    assert files(service.state) == before


@pytest.mark.root
@pytest.mark.proof
@pytest.mark.timeout(2400)
@pytest.mark.needs("nginx", "dnsmasq", "mosquitto", "nmap", "dig", "curl", "nft")
def test_a_live_soak_of_thirty_minutes(lab, service):
    """Pages, DNS, MQTT and a download, with a scan, a reload and every command once a minute."""
    server, chance = lab.server, random.Random(8)
    for serve in (servers.web, servers.dns):
        serve(server)
    servers.mqtt(server, anonymous=True)
    habits = [
        f"curl -s 'http://{server.ip}/objects/[0-9]'; sleep 3",
        f"curl -s --limit-rate 200k -r 0-4000000 'http://[{server.ip6}]/big'; sleep 5",
        f"dig @{server.ip} host$RANDOM.lab; sleep 2",
        f"mosquitto_pub -h {server.ip} -t room/temperature -m 21; sleep 5",
    ]
    for habit in habits:
        loop = f"while :; do {habit}; done >/dev/null"
        lab.add_host("lan").start("bash", "-c", loop, seconds=2200)
    attackers = [lab.add_host("lan") for _ in range(30)]
    readings = []
    with lab.gateway.inside(), web_hook() as hook:
        service.configure(
            alerts={**CAPS, "webhook": hook.url}, blocking={"mode": "block", "block_seconds": 30}
        )
        service.start(seconds=2200)
        # Tables of fixed size become resident as they fill. That is not growth, so fill them first.
        everything = ["-p-", "--max-retries=0", "--min-rate=3000", "--max-rate=3000"]
        lab.client.run("nmap", "-n", "-Pn", "-sS", *everything, server.ip, seconds=200)
        began_s = time.monotonic()
        for minute, attacker in enumerate(attackers, 1):
            time.sleep(chance.uniform(0, 10))
            service.scan(attacker)
            service.process.send_signal(signal.SIGHUP)
            for command in ("status", "alerts", "blocks", "energy"):
                service.command(command)
            service.metric("edgeward_packets_total")
            time.sleep(max(5, began_s + 60 * minute - time.monotonic()))
            readings.append(usage(service.process.pid, service.state))
            print(minute, readings[-1], flush=True)
        status = service.status()
        print(status)
        service.stop()
    reported = [each.body["src_ip"] for each in hook.requests if each.body["event_type"] == "alert"]
    assert set(reported) == {attacker.ip for attacker in [lab.client, *attackers]}
    assert (status["dropped"], status["problems"]) == (0, [])

    def growth(key):
        middle, end = (
            [reading[key] for reading in part] for part in (readings[10:20], readings[20:])
        )
        return statistics.median(end) - statistics.median(middle)

    assert readings[-1]["peak_mb"] <= 145  # the most that the manual says it needs
    assert growth("anonymous_mb") < 2  # the kernel may drop mapped code, which would hide a leak
    assert growth("descriptors") == growth("threads") == 0
    assert growth("disk_mb") < 0.3
