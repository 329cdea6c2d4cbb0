"""Mutated frames and files, through the readers, the decoder and every kind of meter."""

import gzip
import io
import random
import struct
import time
from collections import Counter

import numpy as np
import pytest
from scapy.layers.inet import UDP
from scapy.layers.inet6 import ICMPv6DestUnreach
from tests.capture.crafting import (
    START_US,
    block,
    ip,
    ip6,
    lone,
    menagerie,
    pcap,
    pcapng,
    tcp,
    timed,
)

from edgeward.base.errors import UserError
from edgeward.capture.files import CaptureFile
from edgeward.capture.index import Indexer
from edgeward.capture.links import SUPPORTED
from edgeward.cicflow.conversion import Conversion
from edgeward.decode.frames import SKIP_REASONS, Decoder
from edgeward.flows.clock import SteadyClock
from edgeward.flows.columns import ALL_FEATURES, HEADERS
from edgeward.flows.snapshot_meter import SnapshotMeter
from edgeward.net.packets import PACKET

FRAMES = menagerie()
LINK_TYPES = [*sorted(SUPPORTED), 105]
# Bytes and words that select a branch, or sit at the edge of a range.
TELLING = [bytes([n]) for n in (0, 1, 3, 4, 6, 9, 17, 43, 44, 51, 58, 60, 0x45, 0x4F, 0x60, 255)]
TELLING += map(bytes.fromhex, "0000 ffff 0800 86dd 8100 8847 8864 0806 2000".split())  # noqa: SIM905
TELLING += [struct.pack(f"{o}I", n) for o in "<>" for n in (0, 12, 1 << 24, 2**31, 2**32 - 1)]


def mutated(chance, data):
    data = bytearray(data)
    for _ in range(chance.choice((0, 1, 1, 2, 3, 8))):
        at, size = chance.randint(0, len(data)), chance.randint(1, 48)
        match chance.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + size]
            case 2:
                data[at:at] = data[at : at + size] * chance.choice((1, 2, 50))
            case 3:
                data[at:] = chance.choice(FRAMES)[1][size:]
            case 4:
                data[at : at + 1] = chance.randbytes(1)
            case _:
                word = chance.choice(TELLING)
                data[at : at + len(word)] = word
    return bytes(data)


def fuzz_frames(chance, seen):
    decoder, clock, packets, now_us = Decoder(), SteadyClock(), [], START_US
    decoded = 0
    for _ in range(2000):
        link_type, frame = chance.choice(FRAMES)
        link_type = link_type if chance.random() < 0.95 else chance.choice(LINK_TYPES)
        frame = mutated(chance, frame)
        length = len(frame) + chance.choice((0,) * 20 + (1, 1400, 70_000, 2**31))
        now_us += chance.choice((0, 1, 1000) * 50 + (-5, 6 * 10**6, 2 * 10**8, -2 * 10**8))
        found = decoder.decode(lone(frame, link_type, length, now_us)).copy()
        decoded += len(found) > 0
        for packet in found:
            assert packet["headers_end"] <= len(frame), frame.hex()
            assert packet["payload"] <= length + (9216 if packet["tunnel"] else 0), frame.hex()
            packets.append(packet)
    assert decoded + decoder.carried() + sum(decoder.skipped().values()) == 2000
    seen.update(decoder.skipped(), frames=2000)

    traffic = np.array(packets, PACKET)
    clock.steady(traffic)
    meter = SnapshotMeter("corrected", ALL_FEATURES, chance.choice((16, 1024)))
    for run in (meter.feed(traffic), meter.finish()):
        for rows in run:
            assert np.isfinite(rows.features).all()


def some_file(chance):
    order, link_type = chance.choice("<>"), chance.choice(FRAMES)[0]
    fitting = [frame for link, frame in FRAMES if link == link_type]
    records = timed(chance.choices(fitting, k=chance.randint(0, 5)))
    if chance.random() < 0.4:
        first = pcap(records, link_type, order, chance.random() < 0.5, chance.choice((40, 9000)))
        return first + chance.choice((b"", pcap(records[:1])))
    simple = block(3, struct.pack(f"{order}I", len(fitting[0])) + fitting[0], order)
    section = pcapng(records, link_type, order, chance.choice((0, 6, 9)), chance.choice((0, 99)))
    return section + simple + block(5, bytes(12), order) + pcapng(records[:1])


def fuzz_files(chance, seen, path):
    dialect, text = chance.choice(list(HEADERS)), io.BytesIO()
    conversion = Conversion(text, dialect, 64, copies=True)
    for _ in range(200):
        content = mutated(chance, some_file(chance))
        if chance.random() < 0.1:
            content = mutated(chance, gzip.compress(content, mtime=0))
        path.write_bytes(content)
        capture = CaptureFile(path)
        try:
            for batch in capture:
                ends = batch.frames["offset"] + batch.frames["captured"]
                assert ends.max() <= len(batch.data)
                assert batch.frames["time_us"].min() >= 0
                conversion.feed(batch)
            seen["warned" if capture.warning else "read"] += 1
        except UserError:
            seen["refused"] += 1
    conversion.finish()
    assert {line.count(b",") + 1 for line in text.getvalue().splitlines()} == {
        len(HEADERS[dialect])
    }


def fuzz(seeds, folder):
    """After a failure, `folder` holds the last file, and the error names the seed."""
    seen = Counter()
    for seed in seeds:
        try:
            fuzz_frames(random.Random(seed), seen)
            fuzz_files(random.Random(seed), seen, folder / "mutant")
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert all(seen[outcome] for outcome in (*SKIP_REASONS, "read", "warned", "refused"))
    return seen


def test_a_short_fuzz(tmp_path):
    fuzz(range(10), tmp_path)


@pytest.mark.proof
@pytest.mark.timeout(1800)
def test_twenty_minutes_of_fuzz(tmp_path):
    deadline = time.monotonic() + 20 * 60
    seeds = iter(lambda: random.getrandbits(48) if time.monotonic() < deadline else None, None)
    print(dict(fuzz(seeds, tmp_path)), f"{time.process_time():.0f} s of CPU")


@pytest.mark.parametrize("detecting", [False, True])
def test_no_cut_of_a_frame_is_read_past_its_end(detecting):
    decoder = Decoder(detecting)
    for link_type, frame in FRAMES:
        decoded = [
            len(decoder.decode(lone(frame[:size], link_type, len(frame))))
            for size in range(len(frame) + 1)
        ]
        assert decoded[0] == 0
        # A tunnel's frame may also give its inner packet, and its later fragment nothing.
        assert decoded[-1] == 1 or (decoder.tunnelled and detecting and decoded[-1] <= 2)


def test_quotes_within_quotes_do_not_exhaust_the_stack():
    quote = bytes(ip() / UDP(sport=7, dport=9))
    frame = bytes(ip6(plen=0) / ICMPv6DestUnreach()) + quote * 500_000
    (packet,) = Decoder().decode(lone(frame, 101))
    assert (packet["src_port"], packet["dst_port"]) == (7, 9)


@pytest.mark.parametrize(("offset", "kept"), [(-20, 60), (0, 13), (0, 33), (0, 48), (0, 54)])
def test_the_decoder_was_built_with_bounds_checks(offset, kept):
    """The fuzz relies on them. This frame claims more than its buffer holds."""
    batch = lone(tcp("A", 6))
    batch.frames["offset"] = offset
    with pytest.raises(IndexError):
        Decoder().decode(batch._replace(data=batch.data[:kept]))


def test_the_indexer_was_built_with_bounds_checks():
    ring_block = np.array([0, 0, 0, 1, 4000], np.uint32).view(np.uint8)
    with pytest.raises(IndexError):
        Indexer().ring(ring_block, np.ones((1, 2), np.int64))
