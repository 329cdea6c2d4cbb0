"""Sensors, brokers, cameras, calls, games and industrial polling."""

import random
import socket

from edgeward_training.lab import servers
from edgeward_training.lab.benign import actors
from edgeward_training.lab.benign.actors import act, every, exchange, fork, some_port, whole
from edgeward_training.lab.scene import Stage, log_uniform, scene
from edgeward_training.lab.servers import PASSWORD, USER


def broker(lab: Stage, rng: random.Random) -> list[object]:
    """Starts a broker beyond the gateway. Returns the options with which clients reach it."""
    port = some_port(rng, 1883)
    servers.mqtt(lab.server, port)
    return ["-h", lab.server.ip, "-p", port, "-u", USER, "-P", PASSWORD]


def publish(rng: random.Random, count: int = 1, period: float = 0) -> list[object]:
    message = ["-t", f"home/{rng.randrange(99)}", "-m", "7" * whole(rng, 2, 600)]
    pace = ["--repeat", count, "--repeat-delay", f"{period:.3f}"]
    return ["mosquitto_pub", *message, "-q", rng.choice([0, 0, 1, 2]), *pace]


@scene()
def mqtt_telemetry(lab: Stage, rng: random.Random) -> None:
    """A few sensors publishing steadily, and a subscriber to all of them."""
    reach = broker(lab, rng)
    lab.begin()
    lab.client.start("mosquitto_sub", *reach, "-t", "#", "-k", 15)
    for _ in range(rng.randint(1, 6)):
        lab.client.start(*publish(rng, 5000, log_uniform(rng, 0.05, 10)), *reach)
    actors.wait_for_end(lab)


@scene()
def mqtt_bursts(lab: Stage, rng: random.Random) -> None:
    """A hub that sends its backlog, or the state of every device, all at once."""
    reach = broker(lab, rng)
    lab.begin()
    for _ in every(rng, log_uniform(rng, 10, 40), 0.5):
        lab.client.start(*publish(rng, whole(rng, 50, 600), log_uniform(rng, 0.001, 0.01)), *reach)


@scene(variants=4, seconds=(30, 70))
def mqtt_reconnects(lab: Stage, rng: random.Random) -> None:
    """A script that connects and logs in anew for every reading."""
    reach = broker(lab, rng)
    readings = rng.randint(1, 8)
    lab.begin()
    for _ in every(rng, readings * log_uniform(rng, 0.4, 3)):
        for _ in range(readings):
            lab.client.run(*publish(rng), *reach)


@scene(seconds=(30, 70))
def busy_broker(lab: Stage, rng: random.Random) -> None:
    """A broker on the LAN, to which scores of clients return together after a restart."""
    servers.mqtt(lab.client)
    host, sources = (
        actors.neighbours(lab, rng, rng.randint(25, 64))
        if lab.variant == 0
        else (lab.server, actors.internet(lab, rng, rng.randint(40, 120)))
    )
    reach = ["-h", lab.client.ip, "-u", USER, "-P", PASSWORD, "-k", 30]
    lab.begin()
    for source, _ in zip(sources, every(rng, log_uniform(rng, 0.02, 0.2), 1), strict=False):
        host.start(*publish(rng, 500, log_uniform(rng, 1, 60)), *reach, "-A", source)
    actors.wait_for_end(lab)


@scene(variants=4, seconds=(20, 60), max_packets=25_000)
def camera(lab: Stage, rng: random.Random) -> None:
    """Video frames in bursts of datagrams with next to nothing in return, or over TCP."""
    actors.tcp_service(lab, lab.client, 554)
    recorder = (lab.server.ip, 2 * rng.randint(3000, 30000))
    viewer, sender = actors.udp_socket(lab.server, recorder[1]), actors.udp_socket(lab.client)
    frames, frame_bytes = rng.choice([10, 15, 25, 30]), whole(rng, 2000, 30_000)
    lab.begin()
    with lab.server.inside(), viewer, socket.create_connection((lab.client.ip, 554)) as control:
        for _ in range(4):
            exchange(control, rng.randint(120, 300), rng.randint(100, 700))
        for frame in every(rng, 1 / frames, 0.02):
            size = int(frame_bytes * rng.uniform(0.5, 1.5) * (1 if frame % (2 * frames) else 8))
            if lab.variant == 3:
                exchange(control, 8, size)
                continue
            for sent in range(0, size, 1400):
                sender.sendto(bytes(min(1400, size - sent)), recorder)


@scene(variants=4, seconds=(20, 60))
def calls_and_games(lab: Stage, rng: random.Random) -> None:
    """Small datagrams at a steady rate, both ways unless one side is muted."""
    peers = actors.internet(lab, rng, rng.choice([1, 1, 3]))
    rate, sizes = [(50, (172, 172)), (128, (40, 300)), (50, (60, 160)), (30, (30, 900))][
        lab.variant % 4
    ]
    lab.begin()
    for address in peers:
        near, far = (lab.client.ip, rng.randint(10000, 60000)), (address, whole(rng, 3074, 60000))
        caller = actors.udp_socket(lab.client, near[1])
        callee = actors.udp_socket(lab.server, far[1], address)
        act(lab, lab.client, actors.stream, caller, far, fork(rng), rate, sizes)
        back = 0.2 if lab.variant == 2 else rate
        act(lab, lab.server, actors.stream, callee, near, fork(rng), back, sizes, after=0.2)
    actors.wait_for_end(lab)


@scene()
def log_shipping(lab: Stage, rng: random.Random) -> None:
    """Syslog, metrics and flow records: datagrams that are never answered."""
    collector = (lab.server.ip, rng.choice([514, 2055, 8125, 25826]))
    largest = whole(rng, 100, 1400)
    lab.begin()
    with actors.udp_socket(lab.server, collector[1]), actors.udp_socket(lab.client) as udp:
        for _ in every(rng, log_uniform(rng, 0.2, 4), 1):
            for _ in range(whole(rng, 1, 60)):
                udp.sendto(bytes(rng.randint(40, largest)), collector)


@scene(impaired=False)
def snmp_polling(lab: Stage, rng: random.Random) -> None:
    """A monitor that walks the tables of every switch and printer."""
    devices, addresses = actors.neighbours(lab, rng, whole(rng, 3, 24))
    servers.udp(devices, 161, (50, rng.choice([120, 1400])))

    def walk(address: str, steps: int) -> None:
        with actors.udp_socket(lab.client) as udp:
            udp.settimeout(2)
            for _ in range(steps):
                udp.sendto(b"\x30" + bytes(44), (address, 161))
                udp.recv(1)

    tables = {address: whole(rng, 2, 150) for address in addresses}
    lab.begin()
    for _ in every(rng, log_uniform(rng, 10, 30), 0.01):
        for address, steps in tables.items():
            act(lab, lab.client, walk, address, steps, after=rng.random())


@scene(variants=4, impaired=False)
def modbus_polling(lab: Stage, rng: random.Random) -> None:
    """A controller reading registers from meters, over kept connections or a new one each time."""
    devices, addresses = actors.neighbours(lab, rng, whole(rng, 1, 12))
    port = rng.choice([502, 502, 102, 9999])
    actors.tcp_service(lab, devices, port)
    kept = lab.variant % 2 == 1
    period = log_uniform(rng, 0.05, 1) if kept else log_uniform(rng, 0.5, 5)

    def poll(rng: random.Random, address: str) -> None:
        reply_bytes = rng.randint(11, 200)
        for _ in every(rng, period, 0.02):
            with socket.create_connection((address, port), 10) as connection:
                for _ in every(rng, period, 0.02) if kept else range(1):
                    exchange(connection, 12, reply_bytes)

    lab.begin()
    for address in addresses:
        act(lab, lab.client, poll, fork(rng), address)
    actors.wait_for_end(lab)
