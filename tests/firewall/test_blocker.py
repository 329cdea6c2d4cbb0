"""The Blocker's life on a gateway: reloads, restarts, faults and commands."""

import os
import shutil
import socket
import time

import pytest
from scapy.layers.dhcp import BOOTP, DHCP
from tests.firewall.gateway import Firewall, ruleset
from tests.firewall.incidents import card, guessing, scan, spoofed_flood
from tests.firewall.wires import datagram, eventually

from edgeward.base.errors import UserError
from edgeward.firewall import nftables, state_files

pytestmark = [pytest.mark.root, pytest.mark.needs("nft", "ip")]
on_a_bridge = pytest.mark.parametrize("topology", ["bridge"])


@pytest.fixture
def offence(lab):
    return guessing(lab.client.ip, lab.server.ip)


@pytest.fixture
def nft_link(tmp_path, monkeypatch):
    """A PATH from which a test can take nft away."""
    for program in ("nft", "ip"):
        (tmp_path / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(tmp_path))
    return tmp_path / "nft"


def generation(lab):
    with lab.gateway.inside():
        return nftables.generation()


def test_alert_mode_says_what_it_would_do_and_never_touches_the_firewall(lab, offence, wires):
    before = generation(lab)
    with Firewall(lab, mode="alert") as firewall:
        assert firewall.impose(offence)[:2] == (False, "would have blocked 10.77.1.10 for 10 min")
        assert wires.reaches(lab.client, lab.server)
        assert [block["address"] for block in firewall.blocks] == [lab.client.ip]
        assert (firewall.blocker.active, firewall.blocker.made) == (0, 0)
        firewall.command("unblock", all=True)
        firewall.command("allow", lab.client.ip)
    assert generation(lab) == before
    assert not (firewall.state_dir / state_files.BLOCKS_FILE).exists()


def test_an_idle_blocker_writes_neither_rules_nor_files(lab, firewall, offence):
    firewall.impose(offence)
    saved = firewall.state_dir / state_files.BLOCKS_FILE
    before = generation(lab), saved.stat().st_mtime_ns
    for _ in range(3):
        firewall.settle()
    assert (generation(lab), saved.stat().st_mtime_ns) == before


def test_a_slow_firewall_does_not_hold_up_the_packet_loop(lab, firewall, offence, wires):
    with firewall.blocker._reconciler._turn:
        decision = firewall.blocker.consider(offence)
        assert wires.reaches(lab.client, lab.server)
        early = firewall.blocker.result(decision)
        assert (early.blocked, early.summary.endswith("has not taken it yet")) == (False, True)
    eventually(lambda: firewall.blocker.settled(decision))
    assert wires.refused(lab.client, lab.server)
    # It gives the time left, and an emulated machine takes a while to get here.
    results = [(True, f"blocked 10.77.1.10 for {left} min", True) for left in (9, 10)]
    assert firewall.blocker.result(decision) in results
    assert (firewall.blocker.active, firewall.blocker.made) == (1, 1)


@on_a_bridge
def test_blocks_come_back_after_anything_that_others_do_to_them(lab, firewall, offence, wires):
    firewall.impose(offence)
    for damage in (
        "flush ruleset",
        "flush set inet edgeward blocked4; flush set bridge edgeward blocked4",
        "flush table inet edgeward; delete table bridge edgeward",
        "add table inet edgeward { flags dormant; }; add table bridge edgeward { flags dormant; }",
        "flush ruleset; add table inet edgeward; add set inet edgeward blocked4 { type mark; }",
    ):
        with firewall.blocker._reconciler._turn:
            lab.gateway.nft(damage)
            assert wires.reaches(lab.client, lab.server)
        eventually(lambda: wires.refused(lab.client, lab.server))
    assert firewall.blocker.failures == 0


def test_other_programs_rule_changes_do_not_break_established_udp(lab, firewall, wires):
    call = wires.conversation(lab.client, lab.server, 5000)
    assert call.works()
    firewall.impose(scan(lab.client.ip, lab.server.ip))
    lab.gateway.nft("add table inet fail2ban")
    firewall.settle()
    assert call.works()


def test_every_block_has_a_reason_and_one_command_undoes_it(lab, firewall, offence, wires):
    firewall.impose(offence)
    firewall.impose(scan(lab.client.ip, lab.server.ip))
    assert [(b["kind"], b["attack_class"], b["reason"]) for b in firewall.blocks] == [
        ("block", "brute_force", offence.reason),
        ("restrict", "port_scan", offence.reason),
    ]
    assert len(firewall.command("unblock", lab.client.ip)["lifted"]) == 2
    assert not wires.refused(lab.client, lab.server)


def test_a_lifted_block_can_be_put_back_and_each_change_is_told(lab, firewall, offence, wires):
    def told():
        return [change.message for change in firewall.blocker.changes()]

    firewall.meet(lab.client)
    assert firewall.impose(offence).new
    assert told() == []
    firewall.command("unblock", lab.client.ip6)
    assert told() == ["No longer blocked: 10.77.1.10 (cut off), as the owner lifted it"]
    assert not wires.refused(lab.client, lab.server)
    firewall.command("unblock", lab.client.mac, undo=True)
    assert told()[0].startswith("Blocked 10.77.1.10 for ")
    assert wires.refused(lab.client, lab.server)
    firewall.reconfigure(mode="alert")
    assert told() == ["No longer blocked: 10.77.1.10 (cut off), as block mode is off"]
    firewall.reconfigure(mode="block")
    assert told()[0].endswith("(brute_force)")


def test_the_owners_block_holds_in_alert_mode_and_over_a_restart(lab, wires):
    other = lab.add_host("lan")
    with Firewall(lab, mode="alert") as firewall:
        firewall.meet(lab.client)
        assert firewall.block(lab.client.ip).seconds_left is None
        firewall.impose(guessing(other.ip, lab.server.ip))
        assert [block["state"] for block in firewall.blocks] == ["in_force", "rehearsed"]
    with Firewall(lab, mode="alert") as firewall:
        assert wires.refused(lab.client, lab.server)
        assert wires.reaches(lab.client, lab.gateway, 22)
        assert wires.reaches(other, lab.server)
        firewall.command("unblock", lab.client.mac)
        assert "edgeward" not in ruleset(lab.gateway)


def test_alert_mode_removes_the_tables_that_a_killed_daemon_left(lab, offence):
    saved = lab.gateway.folder / state_files.BLOCKS_FILE
    with Firewall(lab) as firewall:
        firewall.impose(offence)
        blocks = saved.read_bytes()
    saved.write_bytes(blocks)
    lab.gateway.nft("table inet edgeward {}")
    with Firewall(lab, mode="alert") as firewall:
        assert (firewall.blocks, "edgeward" in ruleset(lab.gateway)) == ([], False)


def test_allowing_lifts_a_block_at_once_and_outlasts_a_restart(lab, offence, wires):
    with Firewall(lab) as firewall:
        firewall.impose(offence)
        assert firewall.command("allow", "10.77.1.0/28")["lifted"]
        assert not wires.refused(lab.client, lab.server)
    with Firewall(lab) as firewall:
        assert firewall.impose(offence).summary == "not blocked: 10.77.1.10 is on the allowlist"
        with pytest.raises(UserError, match="it is the gateway's own address"):
            firewall.command("allow", lab.gateway.ip, remove=True)
        with pytest.raises(UserError, match="no address"):
            firewall.command("allow", "10.77.1.99", "printer")
        assert firewall.command("allow", "10.77.1.0/28", remove=True)["allowlist"] == []
        assert firewall.impose(offence).blocked


def test_a_reload_applies_the_allowlist_and_the_mode(lab, firewall, offence, wires):
    firewall.impose(offence)
    with pytest.raises(UserError, match="refuses the model"):
        firewall.reconfigure(card(young_flows=False), allowlist=(lab.client.ip,))
    assert wires.refused(lab.client, lab.server)

    firewall.reconfigure(mode="alert")
    assert "edgeward" not in ruleset(lab.gateway)
    firewall.reconfigure(mode="block")
    assert wires.refused(lab.client, lab.server)
    firewall.reconfigure(allowlist=(lab.client.ip, "10.77.0.0/16"))
    assert not wires.refused(lab.client, lab.server)


def test_blocks_and_repeat_counts_outlast_a_restart_and_a_clock_step(lab, wires, monkeypatch):
    with Firewall(lab, block_seconds=1) as firewall:
        firewall.impose(guessing(lab.client.ip, lab.server.ip))
        eventually(lambda: not firewall.blocks)
    with Firewall(lab) as firewall:
        assert firewall.impose(guessing(lab.client.ip, lab.server.ip)).summary.endswith("20 min")
    assert wires.reaches(lab.client, lab.server)

    wall_clock = time.time
    for step in (50 * 365 * 86400, -50 * 365 * 86400):
        monkeypatch.setattr(time, "time", lambda step=step: wall_clock() + step)
        with Firewall(lab) as firewall:
            assert wires.refused(lab.client, lab.server)
            assert 1100 < firewall.blocks[0]["seconds_left"] < 1200


def test_full_sets_fit_the_kernel(lab, wires):
    with Firewall(
        lab, max_entries=256, block_seconds=365 * 86400, max_block_seconds=365 * 86400
    ) as firewall:
        firewall.impose(guessing(lab.client.ip, lab.server.ip))
        for round_ in range(3):
            for n in range(1, 201):
                source = f"198.19.{round_}.{n}"
                for alert in (guessing, scan):
                    firewall.blocker.consider(alert(source, f"10.77.{round_}.{n}"))
                firewall.blocker.consider(spoofed_flood(source, f"10.77.{round_}.{n}"))
            firewall.settle()
        assert "table of blocks is full" in firewall.blocker.problems[0]
        assert firewall.blocker.failures == 0
        assert wires.refused(lab.client, lab.server)
        listed = lab.gateway.run("nft", "list", "set", "inet", "edgeward", "blocked4").stdout
        assert 250 < listed.count("expires") <= 256


def test_without_nft_block_mode_does_not_start_and_alert_mode_does(lab, offence, nft_link):
    nft_link.unlink()
    with pytest.raises(UserError, match="apt install nftables"):
        Firewall(lab).__enter__()
    with Firewall(lab, mode="alert") as firewall:
        assert firewall.impose(offence).summary.startswith("would have blocked")
        with pytest.raises(UserError, match="apt install nftables"):
            firewall.reconfigure(mode="block")
        assert firewall.command("blocks")["mode"] == "alert"


def test_losing_nft_is_said_once_and_mends_itself(lab, firewall, offence, wires, nft_link, caplog):
    nft_link.rename(nft_link.with_name("away"))
    for alert in (offence, scan(lab.server.ip, lab.client.ip)):
        result = firewall.impose(alert)
        assert not result.blocked
        assert "apt install nftables" in result.summary
    assert [block["state"] for block in firewall.blocks] == ["failed", "failed"]
    assert (firewall.blocker.active, firewall.blocker.changes()) == (0, [])
    assert "apt install nftables" in firewall.command("blocks")["problems"][0]
    assert firewall.blocker.failures >= 2
    assert caplog.text.count("blocks cannot be applied") == 1
    assert wires.reaches(lab.client, lab.server)

    nft_link.with_name("away").rename(nft_link)
    eventually(lambda: not firewall.blocker.problems)
    assert wires.refused(lab.client, lab.server)
    assert [block["state"] for block in firewall.blocks] == ["in_force", "in_force"]
    assert [change.kind for change in firewall.blocker.changes()] == ["blocked", "blocked"]


def test_an_unwritable_disk_stops_neither_blocking_nor_allowing(lab, firewall, offence, wires):
    drafts = [firewall.state_dir / name for name in (".blocks.json.new", ".allowlist.json.new")]
    for draft in drafts:
        draft.mkdir()
    assert firewall.impose(offence).blocked
    assert wires.refused(lab.client, lab.server)
    assert "cannot write" in firewall.blocker.problems[0]
    with pytest.raises(UserError, match="only until the daemon restarts"):
        firewall.command("allow", lab.client.ip)
    assert not wires.refused(lab.client, lab.server)
    drafts[0].rmdir()
    eventually(lambda: not firewall.blocker.problems)


def test_damaged_blocks_are_dropped_but_a_damaged_allowlist_stops_blocking(lab, offence, caplog):
    (lab.gateway.folder / state_files.BLOCKS_FILE).write_bytes(os.urandom(99))
    with Firewall(lab) as firewall:
        assert firewall.impose(offence).blocked
    assert "blocks.json is damaged" in caplog.text

    allowlist = lab.gateway.folder / state_files.ALLOWLIST_FILE
    allowlist.write_text('{"format_version": 1, "networks": ["10.77.1.10"')
    with pytest.raises(UserError, match=r"allowlist\.json is damaged"):
        Firewall(lab).__enter__()
    with Firewall(lab, mode="alert") as firewall, pytest.raises(UserError, match="damaged"):
        firewall.command("allow", "10.77.1.11")
    assert "10.77.1.10" in allowlist.read_text()


@on_a_bridge
def test_the_gateway_and_its_router_are_spared_as_they_change(lab, firewall, offence, wires):
    for address in (lab.gateway.ip, lab.gateway.ip6, lab.router.ip, lab.router.ip6):
        assert not firewall.impose(guessing(address, address)).blocked
    firewall.impose(offence)
    lab.gateway.configure(f"route replace default via {lab.client.ip}")
    eventually(lambda: not firewall.blocks)
    assert wires.reaches(lab.client, lab.server)


def serve_dhcp(host):
    host.start(
        *("dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0", "--leasefile-ro"),
        *("--interface=lan", "--dhcp-authoritative", "--dhcp-range=10.77.1.50,10.77.1.60"),
        *("--dhcp-option=6,10.77.1.53", "--enable-ra", "--dhcp-range=fd77:1::,ra-only"),
        "--dhcp-option=option6:dns-server,[fd77:1::53]",
    )
    host.wait_for_port(67, "udp")


def ask_for_a_lease(lab, wires):
    asker = wires.udp(lab.client)
    asker.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    options = [("message-type", "request"), ("requested_addr", "10.77.1.55"), "end"]
    request = BOOTP(chaddr=bytes.fromhex(lab.client.mac.replace(":", ""))) / DHCP(options=options)
    asker.sendto(bytes(request), ("255.255.255.255", 67))


@on_a_bridge
@pytest.mark.needs("dnsmasq")
def test_a_bridge_with_no_address_learns_whom_to_spare_and_remembers(lab, wires):
    lab.gateway.configure("address flush dev br0")
    with Firewall(lab, mode="alert") as firewall:
        assert lab.router.ip not in firewall.spared
        serve_dhcp(lab.router)
        ask_for_a_lease(lab, wires)
        eventually(lambda: firewall.spared.keys() >= {lab.router.ip, "10.77.1.53", "fd77:1::53"})
    with Firewall(lab) as firewall:
        assert firewall.impose(guessing("10.77.1.53", lab.client.ip))[:2] == (
            False,
            "not blocked: 10.77.1.53 is a DNS server, as heard on wan",
        )
        assert firewall.impose(guessing(lab.client.ip, lab.server.ip)).blocked
        assert wires.refused(lab.client, lab.server)
        firewall.reconfigure(learn_servers=False)
        assert lab.router.ip not in firewall.spared


@pytest.mark.needs("dnsmasq")
def test_a_router_believes_its_own_dhcp_server_and_no_other(lab, firewall, wires):
    reply = BOOTP(op=2) / DHCP(options=[("message-type", "ack"), ("router", "10.77.1.66"), "end"])
    for sender, to in ((lab.client, lab.gateway), (lab.server, lab.client)):
        forged = datagram(sender.ip, to.ip, 68, 67)
        forged["UDP"].remove_payload()
        wires.forge(sender, [forged / reply])
    serve_dhcp(lab.gateway)
    ask_for_a_lease(lab, wires)
    eventually(lambda: "10.77.1.53" in firewall.spared)
    assert "10.77.1.66" not in firewall.spared
