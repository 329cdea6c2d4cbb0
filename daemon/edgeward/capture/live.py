"""Live frames, through one TPACKET_V3 ring (packet(7) and the kernel's packet_mmap.rst).

All interfaces share the ring, which keeps their frames in order of time.
"""

import ctypes
import mmap
import select
import socket
import struct
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Self

import numpy as np
from numpy.typing import NDArray

from edgeward.base.errors import UserError
from edgeward.capture.batch import Batch
from edgeward.capture.bpf import attach_filter, compile_expression
from edgeward.capture.index import Indexer
from edgeward.capture.interfaces import Interface, find_interface, interface_names
from edgeward.capture.links import ETHERNET
from edgeward.capture.settings import CaptureSettings

SOL_PACKET = 263
ADD_MEMBERSHIP, DROP_MEMBERSHIP, RX_RING, STATISTICS, VERSION = 1, 2, 5, 6, 10
TPACKET_V3, PROMISCUOUS, ETH_P_ALL, EVERY_INTERFACE = 2, 1, 3, 0
# Each block costs a wake-up, so they are large, but the indexer must have room for all its frames.
BLOCK_BYTES, FRAME_BYTES, FEWEST_BLOCKS = 1 << 19, 2048, 8
# A block that is not full is handed over after this long. On a light link, turns are the cost.
BLOCK_WAIT_MS = 250
# Work that follows a sleep finds the CPU's caches cold, so on a busy link blocks are left to gather
# for this long, or until half of the ring may be full. A smaller ring waits less.
GATHER_S, GATHER_RING_MB = 0.05, 8
STATUS_AT = 8
RECHECK_S = 1.0


def seconds_to_fill(size: int, frames: NDArray[np.void]) -> float:
    """How long `size` bytes of ring last at the pace of a block's later half."""
    first_us, first_at, *_ = frames.item(len(frames) // 2)
    last_us, last_at, *_ = frames.item(-1)
    return float(size * (last_us - first_us) / 1e6 / max(last_at - first_at, 1))


class LiveCapture:
    """A capture of the interfaces in `settings`, until `watch` names others.

    With `wait`, interfaces that do not exist yet are waited for instead of refused.
    """

    def __init__(self, settings: CaptureSettings, wait: bool = False) -> None:
        self.names = tuple(dict.fromkeys(settings.interfaces))
        # Among several, one may be a modem or an adapter that comes later.
        if not any(map(find_interface, self.names)):
            if not wait:
                known = ", ".join(interface_names())
                raise UserError(
                    f"there is no interface {self.names[0]!r}; this machine has {known}"
                )
            compile_expression(settings.filter, ETHERNET)  # a mistake in it is refused now
        self.packets = 0
        self.woken = False  # in the last `read`, by its `wake_fd`
        # Other threads read this, so it is replaced whenever its keys change.
        self.packets_by_interface = dict.fromkeys(self.names, 0)
        self.missing: list[str] = []
        self._settings = settings
        self._dropped = 0
        self._counting = threading.Lock()
        self._indexer = Indexer()
        self._interfaces: list[Interface | None] = []
        self._last_known: dict[str, tuple[int, int]] = {}  # each name's number and link type
        self._watched = np.zeros((0, 2), np.int64)
        self._promiscuous: set[int] = set()
        self._block = 0
        self._checked_s = self._next_turn_s = 0.0
        self._gather_s = GATHER_S * min(settings.ring_mb / GATHER_RING_MB, 1)

    def __enter__(self) -> Self:
        try:
            # With no protocol, a socket takes nothing until it is bound.
            self._tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        except PermissionError as error:
            raise UserError(
                "capturing packets needs root or CAP_NET_RAW; use sudo, or the systemd service"
            ) from error
        size = self._settings.ring_mb << 20
        block = BLOCK_BYTES if size >= FEWEST_BLOCKS * BLOCK_BYTES else (1 << 20) // FEWEST_BLOCKS
        request = (block, size // block, FRAME_BYTES, size // FRAME_BYTES, BLOCK_WAIT_MS)
        try:
            attach_filter(self._tap, (), "")
            self._tap.setsockopt(SOL_PACKET, VERSION, TPACKET_V3)
            self._tap.setsockopt(SOL_PACKET, RX_RING, struct.pack("7I", *request, 0, 0))
            ring = mmap.mmap(self._tap.fileno(), size)
            self._blocks = np.frombuffer(ring, np.uint8).reshape(-1, block)
            self._status = self._blocks.view(np.uint32)[:, STATUS_AT // 4]
            self._follow_interfaces()
        except OSError as error:
            self._tap.close()
            raise UserError(f"cannot open the capture ring: {error.strerror}") from error
        return self

    def __exit__(self, *exception: object) -> None:
        self._dropped = self.dropped
        with self._counting:
            self._tap.close()
        del self._blocks, self._status

    @property
    def dropped(self) -> int:
        """Frames that found the ring full. Reading the kernel's count resets it."""
        with self._counting:
            if self._tap.fileno() >= 0:
                statistics = self._tap.getsockopt(SOL_PACKET, STATISTICS, 12)
                self._dropped += struct.unpack("3I", statistics)[1]
            return self._dropped

    def watch(self, names: Sequence[str]) -> None:
        """Moves the capture to these interfaces. Call it between two `read`s, in their thread."""
        counts = self.packets_by_interface
        self.packets_by_interface = {name: counts.get(name, 0) for name in names}
        self.names = tuple(self.packets_by_interface)
        self._follow_interfaces()

    def name_at(self, position: int) -> str:
        """The name for a frame's `interface`. Flows from before a move count as the new place's."""
        return self.names[min(position, len(self.names) - 1)] if self.names else ""

    def read(self, timeout_s: float, wake_fd: int | None = None) -> Iterator[Batch]:
        """Waits for frames, then gives at most one turn of the ring."""
        if time.monotonic() - self._checked_s >= RECHECK_S:
            self._follow_interfaces()
        if (rest_s := min(self._next_turn_s - time.monotonic(), timeout_s)) > 0:
            time.sleep(rest_s)
        waiting = select.poll()
        waiting.register(self._tap, select.POLLIN)
        if wake_fd is not None:
            waiting.register(wake_fd, select.POLLIN)
        wait_s = min(timeout_s, RECHECK_S) if self.missing else timeout_s
        ready = dict(waiting.poll(1000 * max(wait_s, 0)))
        self.woken = wake_fd in ready
        if ready.get(self._tap.fileno(), 0) & select.POLLERR:
            # The interface went down. Until the error is read, poll would return at once.
            self._tap.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            self._follow_interfaces()
        began_s = time.monotonic()
        for _ in range(len(self._blocks)):
            if not self._status[self._block] & 1:
                return
            # Python has no memory barrier, but a system call that takes the ring's lock is one.
            # Without it, an Arm core could read the frames as they were before the status.
            waiting.poll(0)
            block = self._blocks[self._block]
            self._indexer.ring(block, self._watched)
            frames = self._indexer.take()
            self.packets += len(frames)
            several = len(self.names) > 1
            counts = np.bincount(frames["interface"]).tolist() if several else [len(frames)]
            for name, count in zip(self.names, counts, strict=False):
                self.packets_by_interface[name] += count
            try:
                if len(frames):
                    safe_s = seconds_to_fill(self._blocks.size // 2, frames)
                    self._next_turn_s = began_s + min(self._gather_s, safe_s)
                    yield Batch(block, frames)
            finally:
                self._status[self._block] = 0
                self._block = (self._block + 1) % len(self._blocks)

    @property
    def behind(self) -> bool:
        """While `read`'s batch is in hand: whether another is waiting."""
        return bool(self._status[(self._block + 1) % len(self._blocks)] & 1)

    def read_last(self) -> Iterator[Batch]:
        """At a stop: waits for the kernel to hand over the block that it is filling."""
        time.sleep(1.5 * BLOCK_WAIT_MS / 1000)
        return self.read(0)

    def _follow_interfaces(self) -> None:
        """An interface that is made anew has a new number, and is no longer promiscuous."""
        self._checked_s = time.monotonic()
        found = [find_interface(name) for name in self.names]
        self.missing = [name for name, i in zip(self.names, found, strict=True) if not (i and i.up)]
        if found == self._interfaces:
            return
        # The ring may still hold frames of an interface that has just vanished.
        self._last_known = {
            name: (i.number, i.link_type) if i else self._last_known.get(name, (0, 0))
            for name, i in zip(self.names, found, strict=True)
        }
        self._watched = np.array([*self._last_known.values()], np.int64).reshape(-1, 2)
        present = [interface for interface in found if interface]
        attach_filter(self._tap, present, self._settings.filter)
        numbers = {interface.number for interface in present}
        with suppress(OSError):  # it vanished again; the next check will see that
            for number in self._promiscuous - numbers:
                self._promiscuous.remove(number)
                self._set_membership(DROP_MEMBERSHIP, number)
            # A bridge shows the frames that it forwards only to a promiscuous tap.
            for number in numbers - self._promiscuous:
                self._set_membership(ADD_MEMBERSHIP, number)
                self._promiscuous.add(number)
            if present:
                self._bind(present[0].number if len(present) == 1 else EVERY_INTERFACE)
            self._interfaces = found

    def _set_membership(self, option: int, number: int) -> None:
        self._tap.setsockopt(SOL_PACKET, option, struct.pack("iHH8x", number, PROMISCUOUS, 0))

    def _bind(self, number: int) -> None:
        """Python's `bind` takes only a name, and no name means every interface."""
        address = struct.pack("HHi12x", socket.AF_PACKET, socket.htons(ETH_P_ALL), number)
        if ctypes.CDLL(None, use_errno=True).bind(self._tap.fileno(), address, len(address)):
            raise OSError(ctypes.get_errno(), "cannot bind the capture ring")
