"""How long the engine lets the daemon sleep."""

import numpy as np

from edgeward.capture.live import BLOCK_WAIT_MS
from edgeward.detect.settings import DetectionSettings
from edgeward.engine import Engine
from edgeward.models.bundle import load_bundle
from edgeward.models.scorer import Scorer
from edgeward.net.packets import IPV4_MAPPED, PACKET, UDP

START_US, BLOCK_US = 1_800_000_000_000_000, BLOCK_WAIT_MS * 1000


def block(number):
    """A hundred new flows."""
    packets = np.zeros(100, PACKET)
    packets["time_us"] = START_US + number * BLOCK_US + np.arange(100) * BLOCK_US // 100
    packets["src_lo"], packets["dst_lo"] = IPV4_MAPPED | 0x0A000001, IPV4_MAPPED | 0x0A000002
    packets["protocol"], packets["dst_port"] = UDP, 7000
    packets["src_port"] = 40000 + 100 * number + np.arange(100)
    return packets


def engine():
    return Engine(Scorer(load_bundle("maxout")), DetectionSettings())


def test_while_blocks_keep_coming_it_asks_for_no_turn_between_them():
    watcher = engine()
    for number in range(12):
        watcher.feed_packets(block(number))
        watcher.tick(START_US + (number + 1) * BLOCK_US)
        assert watcher.timeout_s > BLOCK_US / 1e6


def test_when_the_link_falls_silent_every_flow_is_judged_within_a_second():
    watcher, now_us = engine(), START_US + BLOCK_US
    watcher.feed_packets(block(0))
    watcher.tick(now_us)
    while (now_us := now_us + round(watcher.timeout_s * 1e6)) <= START_US + 1_000_000:
        watcher.tick(now_us)
    assert watcher.counters().flows_scored == 100
