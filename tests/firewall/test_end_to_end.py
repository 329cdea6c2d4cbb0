"""`edgeward run --mode block` with the shipped model, against real tools in the lab."""

import json
import random
import re
import time

import pytest
from tests.firewall.gateway import ruleset, unused_addresses
from tests.firewall.traffic import Arrivals, Download, Forgery, Numbered
from tests.firewall.wires import Wires, eventually, syn
from tests.notify.receivers import web_hook
from tests.service.running import Service
from tests.support import EDGEWARD, edgeward

from edgeward.api.client import request
from edgeward_training.lab import servers
from edgeward_training.lab.network import TOPOLOGIES

pytestmark = [pytest.mark.root, pytest.mark.needs("nft", "nmap", "nginx", "sshd", "hydra")]


def short_form(topology, version=4):
    """One case by default; every topology and IP version as a proof."""
    cases = [
        pytest.param(t, v, marks=[] if (t, v) == (topology, version) else [pytest.mark.proof])
        for t in TOPOLOGIES
        for v in (4, 6)
    ]
    return pytest.mark.parametrize(("topology", "version"), cases)


@pytest.fixture
def service(lab, tmp_path):
    return Service(lab, tmp_path)


@pytest.fixture
def download(lab, wires):
    servers.web(lab.server)
    lab.set_rate(8)
    with Download(wires, lab.add_host("lan"), lab.server) as download:
        yield download


def start(service, timed=False, **blocking):
    service.configure(blocking={"mode": "block", **blocking})
    # The daemon has a Pi to itself, so other tests' load must not count against it.
    return service.start(prepare="renice -n -15 $$ >/dev/null" if timed else ":")


def blocks(service):
    return json.loads(service.command("blocks", "--json"))["blocks"]


def blocked_alert(service, address):
    records = service.records("alert") + service.records("incident")
    mine = [r for r in records if address in (r["src_ip"], r["dest_ip"])]
    return next((r for r in mine if r["alert"]["action"] == "blocked"), None)


def nmap(wires, technique, victim, ports, *options):
    steady = ["--max-retries=0", "--min-rate=200", "--max-rate=200", "--max-rtt-timeout=100ms"]
    return [
        "nmap",
        f"-{wires.version}",
        "-n",
        "-Pn",
        technique,
        *steady,
        "-p",
        ports,
        *options,
        victim,
    ]


def goes_on(download):
    before = download.received
    return eventually(lambda: download.received > before + 300_000)


@short_form("nat")
def test_a_password_guesser_is_cut_off_until_its_block_expires(lab, service, wires, download):
    guesser, elsewhere = lab.client, lab.add_host("wan")
    session = wires.connection(guesser, elsewhere)
    words = lab.folder / "words"
    words.write_text("".join(f"guess{n}\n" for n in range(3000)))
    start(service, timed=True, block_seconds=5)

    options = ["-I", f"-{wires.version}", "-t4", "-l", servers.USER, "-P", words, "-m", "/private"]
    hydra = guesser.start("hydra", *options, wires.of(lab.server), "http-get", cwd=lab.folder)
    eventually(lambda: blocked_alert(service, wires.of(guesser)), 60)
    eventually(lambda: wires.refused(guesser, elsewhere))
    guesser.stop()
    assert hydra.poll() is not None
    assert session.stalled()
    assert goes_on(download)
    assert {block["address"] for block in blocks(service)} == {wires.of(guesser)}

    eventually(lambda: not wires.refused(guesser, elsewhere), 30)
    service.stop()


@pytest.mark.parametrize("technique", ["-sS", pytest.param("-sT", marks=pytest.mark.proof)])
@short_form("bridge")
def test_a_scanner_loses_its_victim_within_two_seconds(lab, service, wires, download, technique):
    elsewhere = lab.add_host("wan")
    wires.listen(lab.server, 1010)
    arrivals = Arrivals(wires, lab.server)
    start(service, timed=True)

    began = time.monotonic()
    lab.client.run(*nmap(wires, technique, wires.of(lab.server), "1000-1699", "-r"))
    assert time.monotonic() - began > 3
    times = arrivals.syn_times()
    print(f"{len(times)} probes arrived, the last after {times[-1] - times[0]:.2f} s")
    assert times[-1] - times[0] < 2
    assert wires.refused(lab.client, lab.server, 1010)
    assert wires.reaches(lab.client, elsewhere)
    assert goes_on(download)
    service.stop()


@short_form("routed", 6)
def test_an_admin_who_scans_can_log_in_and_undo_it(lab, service, wires):
    servers.ssh(lab.gateway)
    start(service)
    admin, gateway = lab.client, wires.of(lab.gateway)
    admin.run(*nmap(wires, "-sT", gateway, "1-400"))
    eventually(lambda: wires.refused(admin, lab.gateway, 8080))
    assert wires.of(admin) in service.command("blocks")

    # The lab's account may not use the control socket, so root runs the command as sudo would.
    login = ["ssh", *servers.SSH_OPTIONS, "-i", servers.ssh_key(lab.gateway)]
    assert admin.run(*login, f"{servers.USER}@{gateway}", "echo in").stdout == "in\n"
    assert service.command("unblock", wires.of(admin)).startswith("Lifted: ")
    assert not wires.refused(admin, lab.gateway, 8080)
    service.stop()


@pytest.mark.parametrize("attack", ["scan", pytest.param("flood", marks=pytest.mark.proof)])
@short_form("nat", 6)
def test_forging_the_resolver_or_a_busy_host_breaks_nothing_else(lab, service, wires, attack):
    busy, resolver, forger, victim = lab.client, *map(lab.add_host, ("lan", "lan", "wan"))
    servers.web(lab.server)
    lab.set_rate(8)
    (lab.gateway.etc / "resolv.conf").write_text(f"nameserver {wires.of(resolver)}\n")
    start(service)
    packets = [
        syn(wires.of(host), wires.of(victim), 80 if attack == "flood" else 1000 + n, 20_000 + n)
        for n in range(1000)
        for host in (busy, resolver)
    ]
    wires.reaches(forger, victim)  # so that it knows its router's MAC address

    with Download(wires, busy, lab.server) as download:
        with Forgery(wires, forger, packets, 800) as forgery:
            while not forgery.finished:
                assert wires.reaches(busy, lab.server, 8080)
                time.sleep(0.2)
        eventually(lambda: wires.refused(busy, victim))
        assert goes_on(download)

    (block, *others) = blocks(service)
    for each in (block, *others):
        assert (each["kind"], each["address"]) == ("restrict", wires.of(busy))
        assert {target["host"] for target in each["targets"]} == {wires.of(victim)}
    for host in (busy, resolver):
        assert wires.reaches(host, lab.server, 8080)
        assert wires.reaches(host, lab.gateway, 8080)
    assert wires.conversation(resolver, victim, 53).works()
    assert wires.reaches(resolver, victim)
    service.stop()


@short_form("bridge")
def test_a_sweep_forged_at_the_internet_leaves_a_browsing_host_online(lab, service, wires):
    """The host's real connections use the swept port, and must not be taken for the sweep's."""
    busy, forger = lab.client, lab.add_host("lan")
    swept = unused_addresses(lab, lab.add_host("wan"), wires.version, "wan")
    packets = [syn(wires.of(busy), swept[n % 100], 443, 20_000 + n) for n in range(600)]
    start(service)
    assert wires.reaches(forger, lab.server)
    with Forgery(wires, forger, packets, 200) as forgery:
        while not forgery.finished:
            assert wires.connection(busy, lab.server, 443).works()
            time.sleep(0.1)
    held = eventually(lambda: blocks(service))
    assert {block["kind"] for block in held} == {"restrict"}
    lost = {target["host"] for block in held for target in block["targets"]}
    assert lost == {"198.19.0.0/24" if wires.version == 4 else "2001:db8:3::/64"}
    assert wires.reaches(busy, lab.server, 443)
    service.stop()


@short_form("routed")
def test_a_transfer_keeps_its_speed_through_a_spoofed_syn_flood(lab, service, wires, download):
    forger, victim, rng = lab.add_host("lan"), wires.of(lab.server), random.Random(0)
    sources = unused_addresses(lab, forger, wires.version, "lan")
    packets = [syn(rng.choice(sources), victim, 80, 2000 + n) for n in range(4500)]
    forgery = Forgery(wires, forger, packets, 1000)
    start(service, timed=True)
    calm = download.bytes_per_second(2)
    arrivals = Arrivals(wires, lab.server)

    with forgery:
        flooded = download.bytes_per_second(4)
        eventually(lambda: forgery.finished)
    times = arrivals.syn_times()
    late = sum(moment > times[0] + 2.5 for moment in times)
    print(f"{flooded / calm:.1%} of the calm speed; {late} of the last 2,000 SYNs arrived")
    assert flooded >= 0.8 * calm > 500_000
    assert late < 400
    assert ("limit", victim) in {(block["kind"], block["address"]) for block in blocks(service)}
    assert wires.reaches(lab.client, lab.server, 8080)
    with wires.socket(lab.client) as newcomer:
        newcomer.settimeout(10)
        newcomer.connect((victim, 80))
    service.stop()


@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ("topology", "rounds"),
    [("bridge", 3), *(pytest.param(t, 100, marks=pytest.mark.proof) for t in TOPOLOGIES)],
)
def test_kill_9_loses_no_packet_no_alert_and_no_block(lab, service, wires, rounds):
    rng, forger, reported = random.Random(0), lab.add_host("lan"), []
    sources = unused_addresses(lab, forger, 4, "lan")
    enforced = set()
    start(service, block_seconds=3600)
    service.command("allow", "10.77.9.9")

    with Numbered(wires, lab.client, lab.server) as stream:
        for source in sources[:rounds]:
            probes = [syn(source, lab.server.ip, 1000 + n, 40_000) for n in range(300)]
            with Forgery(wires, forger, probes, 1000):
                eventually(lambda source=source: f"from {source} " in service.log())
                if reported:
                    time.sleep(rng.choice([0, rng.random() / 3]))
                else:
                    eventually(lambda source=source: source in ruleset(lab.gateway))
                service.process.kill()
                service.process.wait()
            reported.append(source)
            enforced |= set(re.findall(r"(10\.77\.1\.\d+) \. 198", ruleset(lab.gateway)))
            start(service, block_seconds=3600)
    print(f"{stream.lost} of {stream.sent} forwarded datagrams lost in {rounds} rounds")
    assert stream.lost == 0
    assert stream.sent > 100

    assert {record["src_ip"] for record in service.records("alert")} >= set(reported)
    history = service.command("alerts", "--json", "--limit", 1000)
    assert all(f'"{source}"' in history for source in reported)
    listed, rules = blocks(service), ruleset(lab.gateway)
    assert {block["address"] for block in listed} >= enforced != set()
    for block in listed:
        # Once the forger is known as one device, its MAC is blocked in place of old addresses.
        names = block["addresses"] + block["macs"]
        if block["address"] not in names:
            names.append(forger.mac)
        assert all(f"{name} . {lab.server.ip}" in rules for name in names), rules
    assert "10.77.9.9" in service.command("allow")
    service.stop()


@pytest.mark.parametrize("topology", ["bridge"])
def test_the_commands_from_alert_mode_to_removal(lab, service, wires):
    scanner = lab.client.ip
    service.start()
    lab.client.run(*nmap(wires, "-sS", lab.server.ip, "1000-1199"))
    eventually(lambda: f"would have refused new connections from {scanner}" in service.log())
    assert "Alert mode: nothing is blocked. Block mode would" in service.command("blocks")
    assert "edgeward" not in ruleset(lab.gateway)

    with lab.gateway.inside(), web_hook() as hook:
        service.reload(blocking={"mode": "block"}, alerts={"webhook": hook.url})
        told = eventually(lambda: [r.body for r in hook.requests if "alert" in r.body])
    assert (told[-1]["event_type"], told[-1]["alert"]["action"]) == ("incident", "blocked")
    assert wires.refused(lab.client, lab.server)
    assert f"Lifted: {scanner}" in service.command("silence", lab.client.mac, "port_scan")
    assert not wires.refused(lab.client, lab.server)
    eventually(lambda: "lifted, as its incident is silenced" in service.command("alerts", "1"))
    assert service.command("blocks") == "Nothing is blocked.\n"
    second = lab.add_host("lan")
    second.run(*nmap(wires, "-sS", lab.server.ip, "1000-1199"))
    eventually(lambda: wires.refused(second, lab.server))
    assert f"no new connections to {lab.server.ip} (all ports)" in service.command("blocks")
    assert f"Lifted: {second.ip}" in service.command("allow", f"{second.ip}/32")
    assert not wires.refused(second, lab.server)
    assert json.loads(service.command("unblock", "--all", "--json"))["lifted"] == []
    assert json.loads(service.command("allow", "--json"))["allowlist"] == [second.ip]
    assert "the upstream router" in service.command("allow")

    assert f"Also as: {lab.client.mac}" in service.command("block", scanner, "--for", "2h")
    assert wires.refused(lab.client, lab.server)
    assert "your choice" in service.command("blocks")
    eventually(lambda: f"Blocked {scanner} for 2 h (the owner's choice)" in service.log())
    for spared in (lab.gateway.ip, lab.router.mac, second.ip):
        assert edgeward("block", spared, "--state-dir", service.state).returncode == 2

    service.process.kill()
    service.process.wait()
    stranded = edgeward("unblock", scanner, "--state-dir", service.inner_state)
    assert (stranded.returncode, "--remove-tables" in stranded.stderr) == (2, True)
    removal = [*EDGEWARD, "unblock", "--remove-tables", "--state-dir", service.inner_state]
    assert lab.gateway.run(*removal).stdout == "Removed: inet edgeward, bridge edgeward\n"
    assert lab.gateway.run(*removal).stdout == "Edgeward has no tables here.\n"
    assert ruleset(lab.gateway) == ""
    assert "Lifted: " in edgeward("unblock", scanner, "--state-dir", service.inner_state).stdout


@pytest.mark.proof
@pytest.mark.parametrize("topology", ["nat"])
def test_a_sweeper_loses_the_port_at_every_address_and_decoys_do_not_free_it(lab, service, wires):
    sweeper, forger = lab.client, lab.add_host("lan")
    swept = unused_addresses(lab, lab.add_host("wan"), 4, "wan")
    lab.own(forger, "10.78.0.0/16", silent=True)
    assert wires.reaches(forger, lab.server)  # so that it knows its router's MAC address
    decoys = [
        syn(f"10.78.{n // 250}.{n % 250 + 1}", swept[n % 100], port, 40_000)
        for n in range(400)
        for port in range(1000, 1030)
    ]
    start(service, timed=True, max_entries=256)
    sweeper.run(*nmap(wires, "-sS", swept[0], "23"), *swept[1:])
    eventually(lambda: blocked_alert(service, sweeper.ip))
    with Forgery(wires, forger, decoys, 2000) as forgery:
        eventually(lambda: forgery.finished, 60)
    eventually(lambda: any(each["incident"]["storm"] for each in service.records("alert")))

    with Wires(6) as wires6:  # its listeners take both versions
        for each, server in ((wires6, lab.server), (wires, None)):
            assert each.reaches(sweeper, server, 443, each.of(lab.server))
            assert each.refused(sweeper, server, 23, each.of(lab.server))
    service.stop()


@pytest.mark.proof
@pytest.mark.parametrize("topology", ["routed"])
def test_the_owner_cannot_block_the_device_that_they_are_logged_in_from(lab, service, wires):
    service.start()
    assert wires.reaches(lab.client, lab.server)
    session = f"SSH_CONNECTION={lab.client.ip} 50000 {lab.gateway.ip} 22"
    # As sudo does, the inner `env` drops the variable.
    command = ["env", session, "sh", "-c", 'env -u SSH_CONNECTION "$@"; exit', "sh", *EDGEWARD]
    command += ["block", lab.client.mac, "--state-dir", service.inner_state]
    eventually(lambda: lab.client.mac in service.command("devices"))
    refusal = lab.gateway.run(*command, check=False)
    assert (refusal.returncode, "you are connected from" in refusal.stderr) == (2, True)
    assert wires.reaches(lab.client, lab.server)
    print(lab.gateway.run(*command, "--force").stdout, service.command("blocks"))
    assert wires.refused(lab.client, lab.server)
    assert all(wires.reaches(lab.client, lab.gateway, port) for port in (22, 10479))
    service.stop()


@pytest.mark.proof
@pytest.mark.needs("ab", "wrk", "slowhttptest")
@pytest.mark.parametrize("topology", ["routed"])
@pytest.mark.parametrize(
    "flood",
    ["ab -r -t 20 -n 99999 -c 8", "wrk -t 1 -c 8 -d 20", "slowhttptest -c 200 -r 50 -l 40 -u"],
)
def test_a_lan_device_that_floods_loses_that_service_alone(lab, service, wires, flood):
    servers.web(lab.server)
    lab.set_rate(20)
    start(service, timed=True)
    began = time.monotonic()
    lab.client.start(*flood.split(), f"http://{lab.server.ip}/objects/3")
    (block,) = eventually(lambda: request(service.state, "blocks")["blocks"], 40)
    print(f"{flood}: {block['effect']} after {time.monotonic() - began:.1f} s")
    assert wires.refused(lab.client, None, 80, lab.server.ip)
    lab.client.stop()
    assert wires.reaches(lab.client, None, 443, lab.server.ip)
    assert wires.reaches(lab.add_host("lan"), None, 80, lab.server.ip)
    service.stop()
