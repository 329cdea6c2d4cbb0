"""Devices that mine a currency for a pool. The rules are in pool_talk.py."""

from msgspec.structs import replace

from edgeward.base.format import counted
from edgeward.decode.names import Names
from edgeward.detect.detector import Findings, Shared, Sighting
from edgeward.detect.parties import PartyDetector
from edgeward.detect.pool_talk import Mining, PoolTalk


class MiningDetector(PartyDetector):
    """One incident for each miner, with all of its pools."""

    name = "mining"

    def __init__(self, shared: Shared) -> None:
        super().__init__(shared)
        self._talk = PoolTalk(shared.inventory.proved_macs)

    def on_names(self, names: Names) -> Findings:
        found = self._talk.read(names.records, names.buffer)
        return [self._describe(mining) for mining in found] if found else ()

    def evictions(self) -> dict[str, int]:
        return {"mining_findings": self._talk.gate.refused}

    def _describe(self, mining: Mining) -> Sighting:
        message = mining.message
        reason = f"it speaks a mining pool's protocol to port {message.dest_port} ({mining.method}"
        reason += f", as {mining.agent[:60]})" if mining.agent else ")"
        if mining.jobs:
            reason += f", and the pool has sent it {counted(mining.jobs, 'job')}"
        alert = message.alert("cryptomining", reason, mining.first_us)
        alert = replace(alert, conclusive=mining.sustained)
        return self.sighting((alert.attack_class, message.src_ip), alert)
