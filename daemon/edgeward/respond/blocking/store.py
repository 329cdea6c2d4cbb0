"""The two files that carry blocking over a restart. Each is replaced whole, never edited."""

import os
import time
from collections.abc import Iterable
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from edgeward.errors import UserError
from edgeward.respond.blocking.addresses import Network, parse_network, spell
from edgeward.respond.blocking.ledger import Block, Record
from edgeward.respond.blocking.listener import Heard
from edgeward.respond.blocking.settings import LONGEST_BLOCK_S

FORMAT_VERSION = 1
BLOCKS_FILE = "blocks.json"
ALLOWLIST_FILE = "allowlist.json"
MAX_FILE_BYTES = 256 << 20


class Moment(Struct, frozen=True):
    boot_id: str
    monotonic: float
    wall: float

    @classmethod
    def now(cls) -> "Moment":
        boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return cls(boot_id, time.monotonic(), time.time())

    def drift(self, later: "Moment") -> float:
        """What to add to this moment's monotonic times, to have them on the later clock."""
        if later.boot_id == self.boot_id:
            return 0.0
        # A Pi may boot with any date, but at least its uptime has passed.
        passed = max(later.wall - self.wall, later.monotonic)
        return later.monotonic - passed - self.monotonic


class _Versioned(Struct, kw_only=True):
    format_version: int


class _Allowlist(_Versioned):
    networks: list[str]


class Snapshot(_Versioned, kw_only=True):
    format_version: int = FORMAT_VERSION
    saved: Moment | None = None
    enforced: bool = False  # the blocks were in the kernel, and no clean stop took them out
    blocks: list[Block] = []
    records: list[Record] = []
    heard: list[Heard] = []


_File = TypeVar("_File", bound=_Versioned)


def load_snapshot(state_dir: Path, now: Moment) -> Snapshot:
    path = state_dir / BLOCKS_FILE
    snapshot = _read(path, Snapshot) or Snapshot()
    drift = snapshot.saved.drift(now) if snapshot.saved else 0.0
    try:
        for block in snapshot.blocks:
            block.ends += drift
            if block.ends > now.monotonic + LONGEST_BLOCK_S:
                raise ValueError("a block is longer than any that is given")
            _check_addresses(block.address, *(target.host for target in block.targets))
        for record in snapshot.records:
            record.ends += drift
            _check_addresses(record.address)
        for heard in snapshot.heard:
            heard.at += drift
            ip_network(heard.network)
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}") from None
    return snapshot


def save_snapshot(state_dir: Path, snapshot: Snapshot) -> None:
    snapshot.saved = Moment.now()
    # A block waits for this write, and an SD card can take a second to sync.
    _write(state_dir / BLOCKS_FILE, msgspec.json.encode(snapshot), sync=False)


def load_allowlist(state_dir: Path) -> list[Network]:
    path = state_dir / ALLOWLIST_FILE
    stored = _read(path, _Allowlist)
    try:
        return [parse_network(text) for text in stored.networks] if stored else []
    except UserError as error:
        raise UserError(f"{path} is damaged: {error}") from None


def save_allowlist(state_dir: Path, networks: Iterable[Network]) -> None:
    stored = _Allowlist(format_version=FORMAT_VERSION, networks=[*map(spell, networks)])
    _write(state_dir / ALLOWLIST_FILE, msgspec.json.format(msgspec.json.encode(stored)), sync=True)


def _check_addresses(*texts: str) -> None:
    """They go into a firewall script as they are, and an IPv6 zone could hold anything."""
    if len({ip_address(text).version for text in texts}) > 1 or "%" in "".join(texts):
        raise ValueError("its addresses do not belong together")


def _read(path: Path, kind: type[_File]) -> _File | None:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_FILE_BYTES).decode("utf-8-sig")
        if msgspec.json.decode(text, type=_Versioned).format_version > FORMAT_VERSION:
            raise UserError(f"{path} was written by a later release of Edgeward")
        return msgspec.json.decode(text, type=kind)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is damaged: {error}") from None


def _write(path: Path, content: bytes, *, sync: bool) -> None:
    draft = path.with_suffix(".new")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            if sync:
                os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
