from ipaddress import ip_address, ip_network
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from tests.firewall.incidents import (
    UDP,
    channel,
    guessing,
    incident,
    inventory,
    request_flood,
    scan,
    spoofed_flood,
    station,
    sweep,
)

from edgeward.base.errors import UserError
from edgeward.events.classes import CLASSES
from edgeward.firewall import block_table
from edgeward.firewall.block import NEVER
from edgeward.firewall.block_table import BlockTable
from edgeward.firewall.elements import timed_elements
from edgeward.firewall.listing import Choice
from edgeward.firewall.measures import KINDS, Target
from edgeward.firewall.messages import UnblockRequest
from edgeward.firewall.policy import Policy
from edgeward.firewall.settings import BlockingSettings
from edgeward.net.host_network import DHCP, DNS, OWN, ROUTER, HostNetwork

LAPTOP, CAMERA, OUTSIDER, WEBSITE = "10.0.0.20", "10.0.0.21", "198.51.100.7", "203.0.113.9"
ROLES = {
    "10.0.0.2": OWN,
    "10.0.0.1": ROUTER,
    "192.0.2.53": DNS,
    "10.0.0.3": DHCP,
    "fe80::1": ROUTER,
}
ALLOWLIST = ("10.0.9.0/24", "2001:db8:a::/48")
SPARED = [*ROLES, "10.0.9.77", "2001:db8:a::5"]
NO_HOSTS = [
    "0.0.0.0",
    "255.255.255.255",
    "224.0.0.251",
    "127.0.0.1",
    "::",
    "ff02::1",
    "::ffff:a00:14",
]


def make_policy(**changes):
    chosen = BlockingSettings(**({"mode": "block", "allowlist": ALLOWLIST} | changes))
    policy = Policy(chosen, BlockTable(chosen))
    policy.host_network = HostNetwork(roles=tuple((ip_network(a), r) for a, r in ROLES.items()))
    policy.refresh()
    return policy


@pytest.fixture
def policy():
    return make_policy()


class Done(NamedTuple):
    held: bool
    changed: bool
    summary: str


NOBODY = inventory()


def act(policy, alert, now=0, devices=NOBODY):
    policy.expire(now)
    outcome = policy.consider(alert, now, devices)
    summary = outcome.summary(now, done=policy.enforcing)
    return Done(bool(outcome.held), bool(outcome.changed), summary)


def elements(policy, name):
    listed = timed_elements(policy.wanted(), 0, 2048).by_set.get(name, [])
    return {element.partition(" timeout")[0] for element in listed}


def held(policy):
    return [(block.kind, block.address) for block in policy.block_table]


addresses = st.sampled_from(
    [LAPTOP, CAMERA, OUTSIDER, WEBSITE, "fd00::7", "2001:db8::7"] * 3 + SPARED + NO_HOSTS
)


@st.composite
def alerts(draw):
    attackers = tuple(draw(st.lists(addresses, min_size=1, max_size=4)))
    victims = tuple(draw(st.lists(addresses, min_size=1, max_size=4)))
    ports = tuple(draw(st.lists(st.integers(0, 65535), max_size=10)))
    return incident(
        draw(st.sampled_from([*CLASSES, "a_class_of_the_users"])),
        attackers[0],
        victims[0],
        protocol=draw(st.sampled_from([6, 6, 17, 1, 58, 47, 0])),
        incident_id=draw(st.integers(1, 6)),
        phase=draw(st.sampled_from(["start", "start", "update", "end"])),
        attackers=attackers,
        victims=victims,
        ports=ports,
        port_count=len(ports),
        verified=attackers[: draw(st.integers(0, 2))],
        distributed=draw(st.booleans()),
        conclusive=draw(st.booleans()),
        refusals=draw(st.sampled_from([0, 1, 20])),
        flows=draw(st.sampled_from([1, 2, 900])),
    )


@settings(max_examples=150)
@given(st.lists(st.tuples(alerts(), st.floats(0, 2000)), min_size=1, max_size=8))
def test_no_history_of_incidents_breaks_the_rules(history):
    policy, now = make_policy(max_entries=256, max_block_seconds=3000), 0
    proven, refused, attacked = set(), set(), set()
    for alert, pause in history:
        now += pause
        act(policy, alert, now)
        if alert.kind.response != "report":
            proven |= set(alert.verified)
            refused |= set(alert.verified if alert.refusals > 1 else ())
            attacked |= {(source, victim) for source in alert.attackers for victim in alert.victims}
        for block in policy.block_table:
            assert now < block.ends <= now + 3000
            assert ip_address(block.address) not in map(ip_address, NO_HOSTS)
            if block.kind == "limit":
                assert block.address in {victim for _, victim in attacked}
                continue
            assert block.address not in SPARED
            if block.kind == "block":
                in_lan = policy.guard.in_lan(ip_address(block.address))
                assert block.address in (refused if in_lan else proven)
                continue
            assert block.targets
            assert block.kind != "deny" or block.address in proven
            for target in block.targets:
                if target.is_host:
                    assert (block.address, target.host) in attacked
                    assert block.kind != "party" or target.host not in SPARED
                else:
                    assert target.port or target.protocol == "icmp"
        for kind in KINDS:
            assert sum(block.entries for block in policy.block_table if block.kind == kind) <= 256


@given(alerts())
def test_alert_mode_rehearses_exactly_what_block_mode_does(alert):
    blocking, alerting = make_policy(), make_policy(mode="alert")
    done, rehearsed = act(blocking, alert), act(alerting, alert)
    assert list(alerting.block_table) == list(blocking.block_table)
    assert rehearsed.summary.replace("would have ", "") == done.summary
    assert not list(alerting.enforced)
    assert not alerting.enforced.records


@pytest.mark.parametrize(
    ("alert", "summary"),
    [
        (guessing(OUTSIDER, CAMERA), f"blocked {OUTSIDER} for 10 min"),
        (
            incident("brute_force", OUTSIDER, CAMERA, 22),
            f"refused new connections from {OUTSIDER} to {CAMERA} (tcp/22) for 10 min",
        ),
        (
            scan(LAPTOP, CAMERA, verified=(LAPTOP,)),
            f"refused new connections from {LAPTOP} to {CAMERA} (all ports) for 10 min",
        ),
        (guessing(OUTSIDER, CAMERA, refusals=0), f"blocked {OUTSIDER} for 10 min"),
        (guessing(LAPTOP, CAMERA), f"blocked {LAPTOP} for 10 min"),
        (
            guessing(LAPTOP, CAMERA, refusals=1),
            f"refused new connections from {LAPTOP} to {CAMERA} (tcp/22) for 10 min",
        ),
        (
            request_flood(LAPTOP, WEBSITE, refusals=50),
            f"stopped all traffic from {LAPTOP} to {WEBSITE} (tcp/80) for 10 min",
        ),
        (request_flood(OUTSIDER, CAMERA, flows=40), f"blocked {OUTSIDER} for 10 min"),
        (
            sweep(LAPTOP, [CAMERA, "10.0.0.99"]),
            f"refused new connections from {LAPTOP} to any LAN host (tcp/23) for 10 min",
        ),
        (
            sweep(CAMERA, [WEBSITE, OUTSIDER], verified=(CAMERA,)),
            f"refused new connections from {CAMERA} to any outside host (tcp/23) for 10 min",
        ),
        (
            sweep(CAMERA, [WEBSITE], 443),
            f"refused new connections from {CAMERA} to 203.0.113.0/24 (tcp/443) for 10 min",
        ),
        (
            sweep(CAMERA, [WEBSITE], port_count=500),
            f"refused new connections from {CAMERA} to {WEBSITE} (tcp) for 10 min",
        ),
        (channel(CAMERA, OUTSIDER), f"stopped all traffic between {CAMERA} and {OUTSIDER} for 1 d"),
        (
            spoofed_flood(OUTSIDER, CAMERA, 443),
            f"rate-limited new connections to {CAMERA} (tcp/443) for 10 min",
        ),
        (
            incident("ddos_reflection", OUTSIDER, CAMERA, protocol=UDP, port_count=500),
            f"rate-limited new connections to {CAMERA} (udp) for 10 min",
        ),
        (
            spoofed_flood(OUTSIDER, CAMERA, 80, "http_flood", verified=(OUTSIDER,)),
            f"blocked {OUTSIDER} for 10 min;"
            f" rate-limited new connections to {CAMERA} (tcp/80) for 10 min",
        ),
    ],
)
def test_what_each_kind_of_evidence_earns(policy, alert, summary):
    assert act(policy, alert) == (True, True, summary)


@pytest.mark.parametrize(
    ("alert", "why"),
    [
        (incident("anomaly", LAPTOP, WEBSITE, verified=(LAPTOP,)), "only reported"),
        (incident("arp_spoofing", LAPTOP, CAMERA, verified=(LAPTOP,)), "ARP"),
        (incident("host_sweep", LAPTOP, CAMERA, arp=True, src_mac="02:00:00:00:00:01"), "ARP"),
        (guessing(LAPTOP, WEBSITE, flows=1, refusals=0), "one flow"),
        (incident("udp_flood", LAPTOP, WEBSITE, protocol=50), "protocol 50"),
        (guessing("10.0.0.1", CAMERA), "10.0.0.1 is the upstream router"),
        (scan("192.0.2.53", CAMERA), "192.0.2.53 is a DNS server"),
        (guessing("10.0.9.77", CAMERA), "on the configuration's allowlist"),
        (incident("udp_flood", "0.0.0.0", CAMERA, 67, UDP), "no single host"),
        (request_flood(LAPTOP, WEBSITE, flows=40, packets_to_victim=300), "busy programs"),
        (request_flood(LAPTOP, WEBSITE, flows=3000, last_us=309_000_000), "busy programs"),
        (request_flood(LAPTOP, WEBSITE, attackers=(LAPTOP, CAMERA)), "busy programs"),
        (
            request_flood(LAPTOP, WEBSITE, flows=4, packets_to_victim=9000, bytes_to_victim=10**7),
            "busy programs",
        ),
        (spoofed_flood(OUTSIDER, WEBSITE, flows=8), "busy programs"),
        (scan(OUTSIDER, CAMERA, storm=True), "unproved"),
        (channel(CAMERA, OUTSIDER, conclusive=False), "not conclusive"),
        (channel(CAMERA, OUTSIDER, 53, protocol=UDP), "resolver"),
        (channel(CAMERA, "1.1.1.1"), "1.1.1.1 is a public resolver"),
        (channel(CAMERA, "192.0.2.53"), "192.0.2.53 is a DNS server"),
        (channel(CAMERA, "10.0.0.2"), "gateway's own address"),
        (channel(CAMERA, "10.0.9.77"), "allowlist"),
        (channel("192.0.2.53", OUTSIDER), "192.0.2.53 is a DNS server"),
    ],
)
def test_what_is_not_blocked_is_explained(policy, alert, why):
    outcome = act(policy, alert)
    assert not outcome.held
    assert why in outcome.summary
    assert not held(policy)


@pytest.mark.parametrize("attack_class", ["syn_flood", "port_scan", "host_sweep"])
def test_a_busy_hosts_real_handshakes_do_not_prove_a_forged_attack(policy, attack_class):
    act(policy, incident(attack_class, LAPTOP, WEBSITE, 443, verified=(LAPTOP,)))
    assert held(policy) == [("restrict", LAPTOP)]


def test_other_clients_of_an_attacked_service_are_left_alone(policy):
    act(policy, guessing(OUTSIDER, CAMERA, attackers=(OUTSIDER, LAPTOP)))
    assert held(policy) == [("block", OUTSIDER)]


def test_forged_sweeps_cost_a_lan_host_only_a_few_outside_hosts(policy):
    for round_ in range(20):
        victims = tuple(f"198.18.{round_}.{n}" for n in range(1, 65))
        act(policy, incident("host_sweep", LAPTOP, victims[0], 443, victims=victims), round_)
    lost = {target for block in policy.block_table for target in block.targets}
    assert len(lost) == block_table.MAX_OUTSIDE_HOSTS
    assert {target.service for target in lost} == {"tcp/443"}


MAC, OTHER_MAC = "02:00:00:00:00:20", "02:00:00:00:00:21"


def home(**laptop):
    return inventory(
        station(1, MAC, LAPTOP, "fd00::20", **laptop), station(2, OTHER_MAC, CAMERA, "fd00::21")
    )


def test_decoys_push_out_no_block_and_leave_room_for_real_ones():
    policy, devices = make_policy(max_entries=256), home()
    act(policy, scan(OUTSIDER, CAMERA))
    for n in range(300):
        last = act(policy, scan(str(ip_address("198.18.0.1") + n), CAMERA))
    assert last == (False, False, "not blocked: the firewall's table is full")
    assert act(policy, scan(LAPTOP, CAMERA), devices=devices).held
    for n in range(100):  # now in a real device's name
        act(policy, scan(CAMERA, f"10.0.1.{n + 1}"), devices=devices)
    assert act(policy, scan(WEBSITE, CAMERA, verified=(WEBSITE,))).held
    assert {("restrict", each) for each in (OUTSIDER, LAPTOP, WEBSITE)} <= set(held(policy))
    assert sum(block.entries for block in policy.block_table) <= 256


def test_a_response_follows_both_devices_to_their_other_addresses(policy):
    act(policy, guessing(LAPTOP, CAMERA, refusals=0), devices=home())
    assert elements(policy, "restricted_ports4") == {f"{LAPTOP} . {CAMERA} . 6 . 22"}
    assert elements(policy, "restricted_ports6") == {"fd00::20 . fd00::21 . 6 . 22"}
    assert elements(policy, "restricted_ports_by_mac6") == {f"{MAC} . fd00::21 . 6 . 22"}


@pytest.mark.parametrize("shared", [{"router": True}, {"via": "02:00:00:00:00:99"}])
def test_a_mac_that_carries_others_is_never_blocked(policy, shared):
    act(policy, guessing(LAPTOP, CAMERA), devices=home(**shared))
    assert elements(policy, "blocked6") == {"fd00::20"}
    assert not elements(policy, "blocked_macs")


def test_a_block_leaves_an_address_that_has_passed_to_another_device(policy):
    act(policy, guessing(LAPTOP, CAMERA), devices=home())
    assert not policy.follow(home())
    assert policy.follow(inventory(station(1, MAC, "10.0.0.30"), station(3, OTHER_MAC, LAPTOP)))
    assert elements(policy, "blocked4") == {"10.0.0.30"}
    assert elements(policy, "blocked_macs") == {MAC}


def test_a_block_with_no_mac_keeps_its_address_until_another_device_has_it(policy):
    act(policy, guessing(LAPTOP, CAMERA), devices=home(router=True))
    moved = station(1, MAC, "10.0.0.30", router=True)
    policy.follow(inventory(moved))
    assert elements(policy, "blocked4") == {LAPTOP, "10.0.0.30"}
    policy.follow(inventory(moved, station(3, OTHER_MAC, LAPTOP)))
    assert elements(policy, "blocked4") == {"10.0.0.30"}


def test_an_address_that_a_device_only_claims_or_that_is_outside_is_not_followed(policy):
    claimer = station(1, MAC, LAPTOP, WEBSITE, "10.0.0.77")
    claimer.holdings[2].proved = False
    act(policy, guessing(LAPTOP, CAMERA), devices=inventory(claimer))
    assert elements(policy, "blocked4") == {LAPTOP}


def test_a_server_is_spared_under_its_other_addresses_too(policy):
    devices = inventory(station(1, MAC, "10.0.0.3", "fd00::3"))
    assert "10.0.0.3 is a DHCP server" in act(policy, guessing("fd00::3", "fd00::9"), 0, devices)[2]
    assert not held(policy)


@pytest.mark.parametrize(
    ("subject", "why"),
    [
        ("10.0.0.2", "gateway's own address"),
        ("fe80::1", "upstream router"),
        ("10.0.9.77", "allowlist"),
        ("02:00:00:00:00:03", "DHCP server"),
        ("224.0.0.251", "no single host"),
        ("02:00:00:00:00:77", "no device has the MAC"),
        (MAC, "you are connected from fd00::20"),
    ],
)
def test_the_owner_cannot_lock_themselves_out(policy, subject, why):
    devices = home()
    devices.restore([station(3, "02:00:00:00:00:03", "10.0.0.3")])
    with pytest.raises(UserError, match=why):
        policy.impose(subject, NEVER, "fd00::20", devices)
    assert not held(policy)


def test_a_spoofer_cannot_dodge_the_owners_block_by_posing_as_the_router(policy):
    spoofer = station(1, MAC, LAPTOP, "10.0.0.1")
    spoofer.holdings[1].proved = False
    assert policy.impose(MAC, NEVER, "", inventory(spoofer)).addresses == (LAPTOP,)
    policy.impose(MAC, NEVER, "", home())
    policy.follow(home(router=True))
    assert elements(policy, "blocked_macs") == {MAC}


def test_the_owners_later_block_replaces_the_earlier_and_holds_in_alert_mode():
    policy, devices = make_policy(mode="alert"), home()
    act(policy, guessing(OUTSIDER, CAMERA))
    policy.impose(MAC, NEVER, "", devices)
    policy.impose("fd00::20", 60, "", devices)
    assert [(set(b.addresses), b.ends) for b in policy.wanted()] == [({LAPTOP, "fd00::20"}, 60)]


def test_a_party_stays_blocked_while_the_device_keeps_calling(policy):
    start = channel(CAMERA, OUTSIDER)
    act(policy, start)
    assert not act(policy, replace(start, phase="update"), 3600).changed
    act(policy, replace(start, phase="update"), 80_000)
    assert [block.ends for block in policy.block_table] == [80_000 + 86400]


def lengths(policy, make_alert, times):
    now, seen = 0, []
    for _ in range(times):
        act(policy, make_alert(), now)
        (block,) = policy.block_table
        seen.append(block.ends - now)
        now = block.ends + 1
    return seen


def test_repeat_offenders_get_longer_blocks_up_to_a_cap():
    policy = make_policy(max_block_seconds=5000)
    assert lengths(policy, lambda: guessing(LAPTOP, CAMERA), 6) == [
        600,
        1200,
        2400,
        4800,
        5000,
        5000,
    ]


def test_a_forger_cannot_run_up_a_long_sentence(policy):
    assert lengths(policy, lambda: scan(LAPTOP, CAMERA), 5) == [600, 1200, 2400, 2400, 2400]
    act(policy, guessing(LAPTOP, CAMERA), 20_000)
    assert [block.offence for block in policy.block_table] == [1]


def test_offences_are_forgiven_and_overlapping_incidents_count_once(policy):
    for now in (0, 1, 2, 603 + block_table.FORGIVEN_AFTER_S):
        act(policy, guessing(LAPTOP, CAMERA), now)
        assert {block.offence for block in policy.block_table} == {1}


def test_updates_add_victims_but_no_time(policy):
    start = incident("syn_flood", OUTSIDER, CAMERA, 23)
    act(policy, start)
    assert act(policy, replace(start, phase="update"), 5) == (True, False, "")
    assert act(policy, replace(start, phase="update", victims=(CAMERA, LAPTOP)), 9).changed
    (block,) = policy.block_table
    assert block.ends == 600
    assert block.targets == (Target(CAMERA, "tcp", 23), Target(LAPTOP, "tcp", 23))


def test_a_limit_lasts_as_long_as_its_flood(policy):
    start = spoofed_flood(OUTSIDER, CAMERA)
    act(policy, start)
    act(policy, replace(start, phase="update"), 500)
    assert [block.ends for block in policy.block_table] == [1100]


def test_only_new_evidence_renews_an_expired_block(policy):
    start = guessing(OUTSIDER, CAMERA)
    act(policy, start)
    stale = replace(start, phase="update", time_us=start.last_us + 30_000_000)
    assert not act(policy, stale, 610).held
    assert not act(policy, replace(start, phase="end"), 620).held
    assert act(policy, replace(start, phase="update"), 630).summary.endswith("for 20 min")


def test_an_unblocked_host_stays_free_for_that_incident_and_starts_afresh(policy):
    start = guessing(LAPTOP, CAMERA)
    act(policy, start)
    assert len(policy.block_table.pardon(Choice(UnblockRequest(("10.0.0.0/24",))))) == 1
    assert not act(policy, replace(start, phase="update"), 1).held
    assert act(policy, guessing(LAPTOP, CAMERA), 700).summary.endswith("for 10 min")


def test_a_blocked_address_that_becomes_the_resolver_is_freed(policy):
    act(policy, guessing(LAPTOP, CAMERA))
    policy.host_network = HostNetwork(roles=((ip_network(LAPTOP), DNS),))
    assert len(policy.refresh()) == 1
    assert not held(policy)


def test_a_blocked_host_cannot_announce_itself_free(policy):
    act(policy, guessing(LAPTOP, CAMERA))
    assert not policy.hear([((ip_network(LAPTOP), ROUTER), "lan")], 1)
    assert not policy.refresh()
