"""What is known of a tunnel, as it is stored across restarts and told in an alert."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from edgeward.base.format import counted, duration_text, size_text
from edgeward.decode.names import printable
from edgeward.detect.messages import Message
from edgeward.events.alert import Alert

Count = Annotated[int, Meta(ge=0, lt=1 << 32)]
Number = Annotated[int, Meta(ge=0, lt=1 << 62)]
Time = Annotated[int, Meta(gt=-(1 << 62), lt=1 << 62)]
Points = Annotated[float, Meta(ge=0, le=1e6)]

SHOWN_CHARACTERS = 40
LEAST_TO_BLOCK = 8  # packets with new data from the device itself


class Totals(Struct):
    """The fields of `Tally` in tally.pxd."""

    first_us: Time
    last_us: Time
    told_us: Time
    firm: Points
    loose: Points
    sent: Number
    received: Number
    sent_bytes: Number
    received_bytes: Number

    @property
    def span(self) -> str:
        return duration_text((self.last_us - self.first_us) / 1e6)

    def alert(self, message: Message, reason: str, turned: bool = False) -> Alert:
        sides = [(self.sent, self.sent_bytes), (self.received, self.received_bytes)]
        out, back = reversed(sides) if turned else sides
        return replace(
            message.alert("tunnel", reason, self.first_us),
            last_us=max(self.last_us, message.time_us),
            packets_to_victim=out[0],
            bytes_to_victim=out[1],
            packets_from_victim=back[0],
            bytes_from_victim=back[1],
        )


class DnsTunnel(Struct):
    client: Annotated[int, Meta(ge=0)]
    domain: bytes  # empty if its names have none
    name: bytes  # the latest
    tally: Totals

    def alert(self, question: Message) -> Alert:
        tally, host = self.tally, self.name.removesuffix(self.domain)
        place = f"under {printable(self.domain)}" if self.domain else "with no real domain"
        reason = (
            f"data seems to be hidden in DNS look-ups {place}: {counted(tally.sent, 'new name')}"
            f" in {tally.span} carried {size_text(tally.sent_bytes)} out"
        )
        if tally.received:
            reason += f", and their answers {size_text(tally.received_bytes)} in"
        if host:
            example = host if len(host) <= SHOWN_CHARACTERS else host[:SHOWN_CHARACTERS] + b"..."
            reason += f"; the latest was {printable(example + self.domain)}"
        return to_resolver(tally.alert(question, reason))


class EchoTunnel(Struct):
    asker: str
    target: str
    tally: Totals
    altered: Count  # replies that differed from their request
    new_from_asker: Count  # packets whose payload was unlike the one before
    new_from_target: Count
    frames: Count  # of a tunnel program's own protocol

    def alert(self, message: Message) -> Alert:
        tally, turned = self.tally, message.src_ip != self.asker
        if message.dest_port:
            reason = (
                f"{counted(self.frames, 'packet')} to DNS's port in {tally.span} held no look-up,"
                " but the frames of a tunnel program such as iodine or ptunnel"
            )
            return to_resolver(tally.alert(message, reason))
        new = self.new_from_asker + self.new_from_target
        signs = [
            *[f"{self.altered:,} replies did not repeat their request"] * bool(self.altered),
            *[f"{new:,} held new data each time"] * bool(new),
        ]
        reason = (
            f"data seems to be hidden in pings: of {tally.sent + tally.received:,} packets with"
            f" {size_text(tally.sent_bytes + tally.received_bytes)} in {tally.span}, "
            + " and ".join(signs)
        )
        # The other end alone can alter replies, and a test program may fill its pings at random.
        own = self.altered if turned else min(self.altered, self.new_from_asker)
        return replace(tally.alert(message, reason, turned), conclusive=own >= LEAST_TO_BLOCK)


def to_resolver(alert: Alert) -> Alert:
    """With its port, by which evidence is chosen and block mode knows a resolver."""
    return replace(alert, ports=(alert.dest_port,), port_count=1)
