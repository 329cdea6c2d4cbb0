"""Sums flows into channels, and hands over those that are due for a look. Compiled."""

from __future__ import annotations

import os
from typing import Any

import cython
import numpy as np
from cython.cimports.edgeward.detect.channels.check_ins import (
    add_bytes,
    add_check_in,
    add_segment,
    is_answered,
    is_dead,
)
from cython.cimports.edgeward.detect.channels.known import Known
from cython.cimports.edgeward.detect.channels.party_names import PartyName, Suffixes, digest
from cython.cimports.edgeward.detect.channels.rows import (
    CHEAP,
    CHECK_INS,
    DYNAMIC,
    FUNDED,
    HOUSEHOLD,
    KNOWN,
    LOOKED_UP,
    MET,
    NAMED,
    NEIGHBOUR,
    REPLACES,
    REPLACES_JOINED,
    SETTLED,
    SIMILAR,
    UPLOAD,
    UPLOADS,
    USUAL_SERVICE,
    Channel,
    Profile,
)
from cython.cimports.edgeward.detect.channels.table import (
    ADDRESS,
    ANY_MANNER,
    CHANNELS,
    CLAIMED_DOMAIN,
    DOMAIN,
    DUE,
    FIRST_LOOK,
    IN_HTTP,
    IN_OTHER,
    IN_TLS,
    MAX_ALLOWANCE,
    PROFILES,
    REGULAR,
    SERVICE,
    STEM,
)
from cython.cimports.edgeward.detect.initiators import (
    is_on_link,
    is_to_group,
    is_upkeep,
    seems_turned,
    turn,
)
from cython.cimports.edgeward.inventory.flow_names import (
    DEPTH,
    HELLO,
    RESOLVERS,
    flow_name_at,
    flow_names_of,
)
from cython.cimports.edgeward.net.key_table import KeyTable
from cython.cimports.edgeward.net.records import POST, REQUEST, TALKED, TCP, TLS, UDP, FlowEnd, mix
from cython.cimports.edgeward.net.views import flow_at, flows_of
from cython.cimports.libc.string import memset

from edgeward.base.memory import table_memory
from edgeward.detect.channels.rows import CHANNEL, PROFILE

MINUTE_US = cython.declare(cython.longlong, 60_000_000)
HOUR_US = cython.declare(cython.longlong, 60 * MINUTE_US)
DAY_US = cython.declare(cython.longlong, 24 * HOUR_US)
LEAST_UPLOAD = cython.declare(cython.float, 40e6)


class ChannelTable:
    """A channel is one device and one party: a host name or, where there is none, an address.

    Decoys cannot flush it. Each check-in ranks a channel hours ahead, but only if its device's
    allowance has paid for it, and contacts that nobody answers can spend only half of that.
    Its times are the engine's plus `shift_us`, so that they go on from a stored table's.
    """

    def __init__(self, names: Any) -> None:
        self.names = names
        self.keys, self.profile_keys = KeyTable(CHANNELS), KeyTable(PROFILES)
        self.channel_array = table_memory(CHANNELS, CHANNEL)
        self.profile_array, self.due_array = np.zeros(PROFILES, PROFILE), np.zeros(DUE, CHANNEL)
        self.channels: Any = self.channel_array
        self.profiles: Any = self.profile_array
        self.due: Any = self.due_array
        self.known, self.suffixes = Known(), Suffixes()
        self.seed = int.from_bytes(os.urandom(8))
        self.now_us = self.shift_us = self.learning_us = self.evictions = self.due_count = 0
        self.pause_us = self.lost_key = self.lost_us = 0
        self.resuming = self.outage = False

    def key(self, kind: int, device: int, value: int) -> Any:
        return mix(mix(self.seed, kind << 32 | device), value)

    def address(self, hi: int, lo: int) -> Any:
        return mix(mix(self.seed, hi), lo)

    def add(self, flows: Any, names: Any, start: int) -> Any:
        """Returns the place at which to go on, once `due_count` of `due_array` are read.

        It also stops when its time has passed `pause_us`, until the caller moves that on.
        """
        self.due_count = 0
        ends, named = flows_of(flows), flow_names_of(names)
        for i in range(start, ends.count):
            if self.due_count == DUE or self.now_us > self.pause_us:
                return i
            naming = flow_name_at(named, i)
            device, other = naming.src_device, naming.dst_device
            if not (device or other) or flow_at(ends, i).protocol not in (TCP, UDP):
                continue
            flow = flow_at(ends, i)[0]
            name = 0 if naming.of_source else naming.key
            if seems_turned(cython.address(flow), other != 0):
                turn(cython.address(flow))
                device, other = other, device
                name = naming.key if naming.of_source else 0
            if not device:
                continue
            if self.resuming:  # the clock may be behind, as on a Pi that has just booted
                self.shift_us, self.resuming = max(self.now_us - flow.start_us, 0), False
            self.now_us = max(self.now_us, flow.last_us + self.shift_us)
            profile = self.profile(device, flow.last_us + self.shift_us)
            if is_to_group(cython.address(flow)) or is_upkeep(cython.address(flow)):
                continue
            if flow.protocol == TCP or not (other or is_on_link(cython.address(flow))):
                claimed = naming.source == HELLO
                slot = self.slot_of(cython.address(flow), profile, name, claimed, other)
                self.follow(slot, cython.address(flow), profile)
        return ends.count

    def profile(self, device: int, time_us: int) -> Any:
        """Counts the time that the device is watched for. A longer absence counts as two hours."""
        slot = self.profile_keys.claim(device, time_us)
        profile = cython.address(self.profiles[slot])
        if self.profile_keys.fresh:
            memset(profile, 0, cython.sizeof(Profile))
            profile.device, profile.last_us = device, time_us
        profile.watched_us += min(max(time_us - profile.last_us, 0), 2 * HOUR_US)
        profile.last_us = max(profile.last_us, time_us)
        # Forged stations are many, but none has been here for long.
        self.profile_keys.keep(slot, time_us + 30 * min(profile.watched_us, DAY_US))
        return profile

    def slot_of(self, flow: FlowEnd, profile: Profile, name: int, claimed: bool, other: int) -> Any:
        """A name that no DNS answer bears out is only a claim, so its channel is another."""
        party = cython.declare(PartyName)
        traits, key = 0, self.address(flow.dst_hi, flow.dst_lo)
        at = self.names.text_keys.find(name) if name else -1
        text = self.names.text_at(max(at, 0))
        if at >= 0:
            confirmed = not claimed or self.was_answered(flow, profile.device, name)
            traits = NAMED | (LOOKED_UP if confirmed else 0)
            key = digest(self.seed, text.start, 0, text.size)
        key = self.key(traits, profile.device, key)
        slot = self.keys.claim(key, self.now_us)
        channel = cython.address(self.channels[slot])
        if self.keys.fresh:
            self.evictions += channel.rank > self.now_us
            memset(channel, 0, cython.sizeof(Channel))
            channel.key, channel.device = key, profile.device
            channel.first_us = channel.last_us = flow.start_us + self.shift_us
            channel.next_look, channel.next_upload = FIRST_LOOK, LEAST_UPLOAD
            channel.breadth, channel.kind = profile.breadth, profile.kind
            channel.party = self.address(flow.dst_hi, flow.dst_lo)
            if at >= 0:
                self.suffixes.read(self.seed, text.start, text.size, cython.address(party))
                channel.party, channel.stem = party.domain, party.stem
                traits |= (DYNAMIC if party.dynamic else 0) | (CHEAP if party.cheap else 0)
            traits |= SETTLED if profile.watched_us >= self.learning_us else 0
            channel.traits = traits | (NEIGHBOUR if other or is_on_link(flow) else 0)
        if channel.dst_lo != flow.dst_lo:
            channel.noted_us = 0
        channel.name = name
        channel.src_hi, channel.src_lo, channel.src_mac = flow.src_hi, flow.src_lo, flow.src_mac
        channel.dst_hi, channel.dst_lo = flow.dst_hi, flow.dst_lo
        channel.src_port, channel.dst_port = flow.src_port, flow.dst_port
        channel.protocol, channel.interface = flow.protocol, flow.interface
        channel.tunnel = flow.tunnel
        return slot

    def was_answered(self, flow: FlowEnd, device: int, name: int) -> Any:
        """Whether DNS gave this address for this very name, to the device or its resolver."""
        for i in range(RESOLVERS + 1):
            client = self.names.resolvers[i - 1] if i else device
            key = self.names.key(client, flow.dst_hi, flow.dst_lo)
            slot = self.names.lookup_keys.find(key) if client else -1
            for depth in range(DEPTH if slot >= 0 else 0):
                if self.names.lookups[slot].names[depth] == name:
                    self.names.lookup_keys.keep(slot, flow.last_us + HOUR_US)
                    return True
        return False

    def follow(self, slot: int, flow: FlowEnd, profile: Profile) -> int:
        channel = cython.address(self.channels[slot])
        add_bytes(channel, flow, flow.last_us + self.shift_us)
        checked_in = False
        if not flow.partial and not self.in_outage(channel, flow):
            add_segment(channel, flow)
            checked_in = add_check_in(channel, flow.start_us + self.shift_us)
        if not channel.traits & FUNDED:
            proved = channel.answered or channel.check_ins >= 3 or channel.upload >= 1e6
            self.pace(profile)
            if profile.allowance >= (1 if proved else MAX_ALLOWANCE // 2):
                profile.allowance -= 1
                channel.traits |= FUNDED
            elif not proved:
                return 0
        if not channel.traits & MET:
            self.meet(channel, profile, flow.marks & TALKED)
        if self.now_us - channel.noted_us >= HOUR_US:
            self.note(channel)
        if checked_in and channel.check_ins >= FIRST_LOOK and self.is_trusted(channel):
            self.known.latest(
                self.regular(channel, not channel.opened), channel.last_us, self.now_us + DAY_US
            )
        if channel.upload >= 1e6:
            self.note_upload(channel, profile)
        ahead_us = 2 * HOUR_US * min(channel.check_ins, 24) if channel.traits & FUNDED else 0
        channel.rank = channel.last_us + (30 * DAY_US if channel.accused else ahead_us)
        self.keys.keep(slot, channel.rank)
        return self.offer(channel, profile)

    def in_outage(self, channel: Channel, flow: FlowEnd) -> Any:
        """Once two servers that used to answer do not, and nor does any other, none is dead."""
        if channel.traits & NEIGHBOUR:
            return False
        if is_answered(flow) and flow.reply_packets:
            self.outage, self.lost_key = False, 0
        if not is_dead(flow):
            return False
        if channel.answered and channel.traits & MET and not channel.accused:
            recent = self.now_us - self.lost_us < HOUR_US
            self.outage |= recent and self.lost_key != 0 and self.lost_key != channel.key
            self.lost_key, self.lost_us = channel.key, self.now_us
        return self.outage

    def pace(self, profile: Profile) -> None:
        """The allowance grows by a channel a minute, and the swarm fades."""
        hours = cython.cast(cython.double, self.now_us - profile.paced_us) / HOUR_US
        profile.paced_us = self.now_us
        profile.allowance = min(profile.allowance + 60 * hours, MAX_ALLOWANCE)
        profile.swarm /= 1 + hours

    def service(self, channel: Channel, any_manner: bool) -> Any:
        manner = IN_OTHER if channel.opaque else ANY_MANNER
        if channel.hints & 1 << TLS:
            manner = IN_TLS
        elif channel.hints & (1 << REQUEST | 1 << POST):
            manner = IN_HTTP
        port = channel.traits & NAMED | channel.protocol << 8 | channel.dst_port << 16
        if channel.traits & NEIGHBOUR:  # a device that calls on one neighbour may on any
            return self.key(SERVICE, channel.device, 0)
        return self.key(SERVICE, channel.device, port << 8 | (ANY_MANNER if any_manner else manner))

    def meet(self, channel: Channel, profile: Profile, talked: bool) -> int:
        """Finds what was known of the party a day before the channel began, or from learning."""
        before_us, device, known = max(channel.first_us - DAY_US, 0), channel.device, False
        address = self.address(channel.dst_hi, channel.dst_lo)
        channel.traits |= MET
        if channel.traits & SETTLED:
            known = self.known.time_us(self.key(ADDRESS, device, address)) <= before_us
            if self.known.time_us(self.key(ADDRESS, 0, address)) <= before_us:
                channel.traits |= HOUSEHOLD
            if self.known.time_us(self.service(channel, False)) <= before_us:
                channel.traits |= USUAL_SERVICE
        if channel.traits & SETTLED and channel.traits & NAMED:
            known |= (
                self.known.time_us(self.key(CLAIMED_DOMAIN, device, channel.party)) <= before_us
            )
        if channel.traits & SETTLED and channel.traits & LOOKED_UP:
            known |= self.known.time_us(self.key(DOMAIN, device, channel.party)) <= before_us
            if self.known.time_us(self.key(DOMAIN, 0, channel.party)) <= before_us:
                channel.traits |= HOUSEHOLD
            if self.known.time_us(self.key(STEM, device, channel.stem)) <= before_us:
                channel.traits |= SIMILAR
        if known:
            channel.traits |= KNOWN
        elif channel.answered and not channel.traits & NEIGHBOUR:
            if not channel.traits & NAMED:
                profile.swarm += talked
            key = self.key(DOMAIN if channel.traits & NAMED else ADDRESS, device, channel.party)
            profile.parties += self.known.time_us(key) > self.now_us
        return 0

    def is_trusted(self, channel: Channel) -> Any:
        """Whether what it shows of the device's habits may be learned at once."""
        if channel.accused:
            return False
        if channel.traits & (SETTLED | KNOWN) != SETTLED:
            return True
        return self.now_us - channel.first_us >= (HOUR_US if channel.traits & REPLACES else DAY_US)

    def note(self, channel: Channel) -> int:
        channel.noted_us = self.now_us
        if channel.accused:
            return 0
        since_us, device = 0 if self.is_trusted(channel) else channel.first_us, channel.device
        brief = self.now_us + (DAY_US if channel.traits & FUNDED else 0)
        rank = brief + (30 * DAY_US if channel.traits & FUNDED and not since_us else 0)
        address = self.address(channel.dst_hi, channel.dst_lo)
        keys = cython.declare(cython.ulonglong[6])
        keys[0] = self.key(ADDRESS, device, address)
        keys[1], keys[2] = self.service(channel, True), self.service(channel, False)
        if channel.traits & NAMED:
            keys[3] = self.key(DOMAIN, device, channel.party)
            keys[4] = self.key(STEM, device, channel.stem)
            keys[5] = self.key(CLAIMED_DOMAIN, device, channel.party)
            if channel.traits & LOOKED_UP:
                keys[5] = self.key(DOMAIN, 0, channel.party)
        else:
            keys[3] = self.key(ADDRESS, 0, address)
        count = 6 if channel.traits & NAMED else 4
        for i in range(count):
            self.known.expect(keys[i])
        # A named party's addresses are many, and soon another's.
        self.known.first(keys[0], since_us, brief if channel.traits & NAMED else rank)
        for i in range(1, count):
            self.known.first(keys[i], since_us, rank)
        return 0

    def regular(self, channel: Channel, joined: int) -> Any:
        """The key of the device's trusted channels that are like this one."""
        port = channel.protocol << 16 | channel.dst_port
        standing = 2 * channel.continued > channel.segments
        return self.key(REGULAR, channel.device, port << 2 | standing << 1 | joined)

    def find_predecessor(self, channel: Channel) -> int:
        """Asked again during the first hour, as a slow channel may only seem to have ceased."""
        if self.is_trusted(channel) or self.now_us - channel.first_us > HOUR_US + 30 * MINUTE_US:
            return 0
        channel.traits &= ~(REPLACES | REPLACES_JOINED)
        for joined in range(2):
            ended_us = self.known.time_us(self.regular(channel, joined))
            trait = REPLACES | (REPLACES_JOINED if joined else 0)
            if -6 * HOUR_US < ended_us - channel.first_us < 2 * MINUTE_US:
                channel.traits |= trait
        return 0

    def note_upload(self, channel: Channel, profile: Profile) -> None:
        place = 0
        for i in range(UPLOADS):
            if profile.upload_parties[i] == channel.party:
                place = i
                break
            if profile.uploads[i] < profile.uploads[place]:
                place = i
        if channel.upload > profile.uploads[place] and not channel.accused:
            profile.upload_parties[place], profile.uploads[place] = channel.party, channel.upload

    def offer(self, channel: Channel, profile: Profile) -> int:
        """Copies the channel to `due`, if it has grown enough since its last look."""
        due, age_us = 0, channel.last_us - channel.first_us
        if self.now_us - channel.told_us >= min(max(age_us // 4, MINUTE_US), 10 * MINUTE_US):
            due = channel.accused
        if not channel.traits & KNOWN and not channel.accused & UPLOAD:
            if channel.check_ins >= channel.next_look and age_us >= 5 * MINUTE_US:
                channel.next_look = channel.check_ins + channel.check_ins // 3
                due |= CHECK_INS
            if channel.upload >= channel.next_upload:
                channel.next_upload = channel.upload * 1.2
                due |= UPLOAD
            if channel.traits & NEIGHBOUR:  # only a device that never called on any
                fit = channel.traits & (SETTLED | HOUSEHOLD | USUAL_SERVICE) == SETTLED
                due &= CHECK_INS if fit else 0
        if due:
            self.find_predecessor(channel)
            self.pace(profile)
            channel.due, channel.told_us, channel.swarm = due, self.now_us, profile.swarm
            self.due[self.due_count] = channel[0]
            self.due_count += 1
        return 0

    def accuse(self, key: int, charge: int, confidence: float) -> int:
        """From now on the channel is offered as it goes on, and teaches nothing."""
        slot = self.keys.find(key)
        if slot < 0:
            return 0
        channel = cython.address(self.channels[slot])
        channel.accused, channel.confidence = charge, confidence
        channel.rank = channel.last_us + 30 * DAY_US
        self.keys.keep(slot, channel.rank)
        slot = self.profile_keys.find(channel.device)
        for i in range(UPLOADS if slot >= 0 else 0):
            if self.profiles[slot].upload_parties[i] == channel.party:
                self.profiles[slot].uploads[i] = 0
        return 0

    def restore(self, channels: Any, profiles: Any) -> int:
        self.resuming = True
        for i in range(len(channels)):
            self.channels[self.keys.claim(channels[i].key, channels[i].rank)] = channels[i]
        for i in range(len(profiles)):
            self.profile(profiles[i].device, profiles[i].last_us)[0] = profiles[i]
            self.profile(profiles[i].device, profiles[i].last_us)  # for its rank
        return 0
