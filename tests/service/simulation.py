"""The whole daemon on a simulated clock and link. Prints one JSON line of its usage each day.

python -m tests.service.simulation CONFIG HOURS [HOUR:STEP_YEARS ...]
"""

import gc
import json
import os
import random
import socket
import struct
import sys
import time
from pathlib import Path

import numpy as np
from tests.service.running import usage

from edgeward.capture.batch import FRAME, Batch
from edgeward.config.load import load_config
from edgeward.service import daemon as module
from edgeward.service.loop_queue import LoopQueue
from edgeward.service.supervision import daemon_logging

STEP_S = 5
SCAN_EVERY_S = 1200
SYN, RESET, ACK, PUSH, FIN = 0x02, 0x14, 0x10, 0x18, 0x11


def frame(source, target, ports, flags, numbers=(0, 0), size=0):
    addresses = socket.inet_aton(source), socket.inet_aton(target)
    link = b"\x02\0" + addresses[1] + b"\x02\0" + addresses[0] + b"\x08\0"
    ip = struct.pack("!BBHHHBBH4s4s", 0x45, 0, 40 + size, 0, 0, 64, 6, 0, *addresses)
    return (
        link
        + ip
        + struct.pack("!HHIIBBHHH", *ports, *numbers, 0x50, flags, 64240, 0, 0)
        + bytes(size)
    )


def visit(chance, client, server=None):
    server = server or f"198.18.{chance.randrange(4)}.{chance.randrange(1, 250)}"
    port = chance.randrange(32768, 61000)
    sent = {True: chance.randrange(1 << 30), False: chance.randrange(1 << 30)}
    turns = [(True, SYN, 0), (False, SYN | ACK, 0), (True, ACK, 0), (True, PUSH, 517)]
    turns += [(False, PUSH, 1400), (True, ACK, 0)] * chance.randrange(2, 6)
    for outward, flags, size in [*turns, (True, FIN, 0), (False, FIN, 0), (True, ACK, 0)]:
        ends = (client, server, (port, 443)) if outward else (server, client, (443, port))
        yield frame(*ends, flags, (sent[outward], sent[not outward] * (flags != SYN)), size)
        sent[outward] += size + bool(flags & 3)


def scan(chance, attacker):
    for port in chance.sample(range(1, 10_000), 300):
        yield frame(attacker, "10.77.1.5", (40000, port), SYN, (7, 0))
        yield frame("10.77.1.5", attacker, (port, 40000), RESET, (0, 8))


class Household:
    """Thirty devices that browse, 48 guests who take turns, and a new scanner every 20 minutes."""

    names, missing, dropped, packets = ("lan",), (), 0, 0
    woken, behind = True, False

    def __init__(self, loop_queue, state_dir, hours, steps):
        self.loop_queue, self.state_dir, self.hours, self.steps = (
            loop_queue,
            state_dir,
            hours,
            steps,
        )
        self.chance, self.elapsed_s, self.epoch_s = random.Random(8), 0, 1_798_761_600
        self.packets_by_interface = {"lan": 0}

    def watch(self, names):
        pass

    def name_at(self, position):
        return "lan"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def read_last(self):
        return ()

    def read(self, timeout_s, wake_fd):
        chance, hour = self.chance, self.elapsed_s // 3600
        if self.elapsed_s % 3600 == 0:
            self.epoch_s += self.steps.get(hour, 0) * 365 * 86400
        home = f"10.77.1.{chance.randrange(10, 40)}"
        frames = list(visit(chance, home if chance.random() < 0.95 else f"10.77.2.{hour % 48 + 1}"))
        times_us = [n * 9000 for n in range(len(frames))]
        if self.elapsed_s % SCAN_EVERY_S == SCAN_EVERY_S // 2:
            number = self.elapsed_s // SCAN_EVERY_S
            probes = list(scan(chance, f"198.19.{number // 250}.{number % 250 + 1}"))
            frames += probes
            times_us += [10**6 + n * 500 for n in range(len(probes))]
        index = np.zeros(len(frames), FRAME)
        index["time_us"] = np.array(times_us) + (self.epoch_s + self.elapsed_s) * 10**6
        index["captured"] = index["length"] = sizes = np.array([len(each) for each in frames])
        index["offset"], index["link_type"] = np.cumsum(sizes) - sizes, 1
        self.packets = self.packets_by_interface["lan"] = self.packets + len(frames)
        self.elapsed_s += STEP_S
        yield Batch(np.frombuffer(bytearray(b"".join(frames)), np.uint8), index)
        self.loop_queue.stopping = self.elapsed_s >= self.hours * 3600
        if self.elapsed_s % 86400 == 0:
            gc.collect()
            counts = {"packets": self.packets, "objects": sys.getallocatedblocks()}
            print(json.dumps(usage(os.getpid(), self.state_dir) | counts), flush=True)


def main(config_path, hours, *steps):
    config, loop_queue = load_config(Path(config_path)), LoopQueue()
    years = dict(map(int, step.split(":")) for step in steps)
    link = Household(loop_queue, config.state_dir, int(hours), years)
    module.LiveCapture = lambda *_, **__: link
    # Threads still sleep in real time: `threading` and `queue` hold the real function by name.
    time.monotonic = lambda: 1000.0 + link.elapsed_s
    time.time = lambda: float(link.epoch_s + link.elapsed_s)
    time.time_ns = lambda: (link.epoch_s + link.elapsed_s) * 10**9
    with daemon_logging():
        module.run_daemon(lambda: config, loop_queue)


if __name__ == "__main__":
    main(*sys.argv[1:])
