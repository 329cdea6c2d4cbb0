import socket
from pathlib import Path

import pytest

from edgeward_training.lab import servers
from edgeward_training.lab.network import Lab
from edgeward_training.lab.servers import PASSWORD, USER

pytestmark = [pytest.mark.root, pytest.mark.needs("ip", "nft", "ethtool", "openssl", "curl")]


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        yield lab
    assert USER not in Path("/etc/passwd").read_text()


def succeeds(lab, *command):
    return lab.client.run(*command, check=False).returncode == 0


@pytest.mark.needs("nginx")
def test_web_logins(lab):
    servers.web(lab.server, 8080, 8443)
    for base in (f"http://{lab.server.ip}:8080", f"https://[{lab.server.ip6}]:8443"):
        assert succeeds(lab, "curl", "-kfo/dev/null", f"{base}/")
        assert succeeds(lab, "curl", "-kf", "-d", "x" * 50_000, f"{base}/upload")
        for password, right in ((PASSWORD, True), ("wrong", False)):
            form = f"user={USER}&password={password}"
            assert succeeds(lab, "curl", "-kf", "-d", form, f"{base}/login") == right
            assert succeeds(lab, "curl", "-kfu", f"{USER}:{password}", f"{base}/private") == right


@pytest.mark.needs("sshd", "ssh", "sshpass")
def test_ssh_logins(lab):
    servers.ssh(lab.server)
    ssh = ["ssh", *servers.SSH_OPTIONS, f"{USER}@{lab.server.ip}"]
    assert succeeds(lab, *ssh, "-i", servers.ssh_key(lab.server), "true")
    assert succeeds(lab, "sshpass", "-p", PASSWORD, *ssh, "true")
    assert not succeeds(lab, "sshpass", "-p", "wrong", *ssh, "true")


@pytest.mark.needs("vsftpd")
def test_ftp_logins(lab):
    servers.ftp(lab.server)
    assert succeeds(lab, "curl", "-u", f"{USER}:{PASSWORD}", f"ftp://{lab.server.ip}/")
    assert not succeeds(lab, "curl", "-u", f"{USER}:wrong", f"ftp://{lab.server.ip}/")


@pytest.mark.needs("mosquitto", "mosquitto_pub")
def test_mqtt_logins(lab):
    servers.mqtt(lab.server)
    publish = ["mosquitto_pub", "-h", lab.server.ip, "-t", "t", "-m", "m", "-u", USER, "-P"]
    assert succeeds(lab, *publish, PASSWORD)
    assert not succeeds(lab, *publish, "wrong")


@pytest.mark.needs("dnsmasq", "dig")
def test_dns_and_udp_give_large_replies_from_the_address_asked(lab):
    lab.own(lab.server, "198.19.0.0/16")
    servers.dns(lab.server)
    dig = ["dig", "+short", "+ignore", "+bufsize=4096", "@198.19.1.2"]
    assert lab.client.run(*dig, "any.example").stdout.strip() == lab.server.ip
    assert len(lab.client.run(*dig, "TXT", "big.lab").stdout) > 3000
    servers.udp(lab.server, 123, (440, 440), replies=2)
    with lab.client.socket(kind=socket.SOCK_DGRAM) as client:
        client.settimeout(20)
        client.connect(("198.19.7.7", 123))
        client.send(b"hello")
        assert [len(client.recv(2000)) for _ in range(2)] == [440, 440]
