"""`scan --state-dir`, and the commands that read what it stored."""

import json
import shutil
import stat
from collections import Counter
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from scapy.utils import rdpcap
from tests.inventory.home_capture import CAMERA, LAPTOP, NAS, PI_HOLE, ROUTER, START_S, Home, mac

from edgeward.base.errors import UserError
from edgeward.cli import scan as scan_module
from edgeward.cli.main import edgeward
from edgeward.store.history import reading
from edgeward.store.state_dir import claim
from edgeward.store.traffic import unpack

CDN = "203.0.113.9"


@pytest.fixture(autouse=True)
def _keep_signals(monkeypatch):
    monkeypatch.setattr(scan_module, "stop_on_signals", lambda stop: None)


def run(*words):
    result = CliRunner().invoke(edgeward, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def listed(state, *words, command="traffic"):
    return json.loads(run(command, *words, "--json", "--state-dir", state).stdout)


def sizes(rows):
    found = Counter()
    for row in rows:
        for way in ("bytes_sent", "bytes_received"):
            found[row["mac"], way] += row[way]
    return {key: size for key, size in found.items() if key[0] != mac(ROUTER)}


def names(rows, client, server):
    return {row["name"] for row in rows if (row["mac"], row["remote"]) == (mac(client), server)}


@pytest.fixture(scope="module")
def home():
    home = Home()
    home.look_up(CAMERA, "Cloud.Camera.example", CDN)
    home.look_up(LAPTOP, "news.example.co.uk", CDN)
    stream = home.visit(CAMERA, CDN)
    home.visit(LAPTOP, CDN)
    home.look_up(LAPTOP, "shop.example", CDN)
    home.visit(LAPTOP, CDN, port=8443)
    home.visit(LAPTOP, CDN, b"GET /secret-path HTTP/1.1\r\nHost: own.example\r\n\r\n", 80)
    home.visit(LAPTOP, "203.0.113.66", b"GET / HTTP/1.1\r\nHost: a\x1b[2J<b>.example\r\n\r\n", 80)
    home.visit(LAPTOP, NAS, port=445)
    home.visit(CAMERA, "203.0.113.10", b"GET / HTTP/1.1\r\nHost: 10.1.1.1:80\r\n\r\n", 80)
    home.visit("198.51.100.77", NAS, port=22)
    home.look_up(CAMERA, "forged.example", "203.0.113.10", asked=False)
    home.look_up(NAS, "the-nas-asked.example", "203.0.113.10")
    home.visit(CAMERA, "203.0.113.10")
    home.now_s += 30
    for n in range(100, 104):
        home.look_up(PI_HOLE, f"site{n}.example", f"203.0.113.{n}")
        home.visit(LAPTOP, f"203.0.113.{n}")
    home.scan(LAPTOP, NAS, range(1000, 1400))
    home.look_up(CAMERA, "later.example", CDN)
    for _ in range(80):
        home.now_s += 50
        stream()
    return home


@pytest.fixture(scope="module")
def scanned(home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scanned")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scan_module, "stop_on_signals", lambda stop: None)
        run("scan", home.save(folder / "home.pcap"), "--state-dir", folder / "state")
    return folder


@pytest.fixture
def state(scanned, tmp_path):
    return shutil.copytree(scanned / "state", tmp_path / "state")


def test_every_byte_is_counted_once_for_each_device_and_hour(home, state):
    rows = listed(state)
    assert sizes(rows) == home.ip_bytes()
    assert list(rows[0]) == [
        *("mac", "remote", "name", "protocol", "port", "bytes_sent", "bytes_received")
    ]
    since = datetime.fromtimestamp(START_S + 3600, UTC).isoformat()
    assert sizes(listed(state, "--since", since)) == home.ip_bytes(START_S + 3600)
    assert listed(state, "--since", "30d") == []


def test_flows_are_named_by_hello_own_answer_or_resolver_and_never_by_another(state):
    rows = listed(state)
    assert names(rows, CAMERA, CDN) == {"cloud.camera.example"}
    assert {
        (row["port"], row["name"]) for row in listed(state, LAPTOP) if row["remote"] == CDN
    } == {
        (443, "news.example.co.uk"),
        (8443, "shop.example"),
        (80, "own.example"),
    }
    assert names(rows, CAMERA, "203.0.113.10") == {None}
    assert names(rows, LAPTOP, "203.0.113.103") == {"site103.example"}


def test_names_of_any_length_are_kept_whole(tmp_path):
    home, label = Home(), "a" * 50
    longest = ".".join([label] * 4) + "." + "b" * 41 + ".example"
    asked = [f"{label}.{'b' * size}.example" for size in (3, 4, 5, 6)] + [longest]
    assert [len(name) for name in asked] == [62, 63, 64, 65, 253]
    for n, name in enumerate(asked, 1):
        home.look_up(CAMERA, name, f"203.0.113.{n}")
        home.visit(CAMERA, f"203.0.113.{n}")
    run("scan", home.save(tmp_path / "home.pcap"), "--state-dir", tmp_path / "state")
    rows = listed(tmp_path / "state")
    assert [names(rows, CAMERA, f"203.0.113.{n}") for n in range(1, 6)] == [{n} for n in asked]


def test_a_server_has_its_clients_and_a_scan_folds_into_a_rest(state):
    rows = listed(state, mac(NAS))
    assert {(LAPTOP, 445), ("198.51.100.77", 22)} <= {(row["remote"], row["port"]) for row in rows}
    assert len(rows) < 220
    assert sum(row["remote"] is None for row in rows) == 1


def test_every_command_reads_it_and_names_stay_text(state, tmp_path):
    table = run("traffic", LAPTOP, "--state-dir", state).stdout
    assert "news.example.co.uk" in table
    assert "[2j" in table
    assert "\x1b" not in table
    assert "port_scan" in run("alerts", "--state-dir", state).stdout
    (evidence,) = (state / "evidence").iterdir()
    assert len(rdpcap(str(evidence))) == 100
    assert listed(state, "--since", "1d", command="energy")["ees"]["packet"]["count"] > 1000
    assert "Ran for" in run("energy", "--state-dir", state).stdout
    assert "no daemon has run here" in run("status", "--state-dir", state).stdout
    devices = listed(state, command="devices")
    assert listed(state, command="status")["devices"] == len(devices)
    run("report", "--state-dir", state, "-o", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "<b>example.co.uk</b>" in page
    assert "<b>.example" not in page
    assert "2017-07" in page
    assert not any(path.stat().st_mode & stat.S_IRWXO for path in [state, *state.rglob("*")])


def test_scanning_again_or_a_grown_file_counts_nothing_twice(home, scanned, state, tmp_path):
    def stored(folder):
        with reading(folder) as history:
            packets = sum(sample.packets for sample in history.samples())
        devices = {d["mac"]: d["bytes_sent"] for d in listed(folder, command="devices")}
        return sizes(listed(folder)), devices, packets

    before, log = stored(state), (state / "eve.json").read_text()
    assert "stored before" in run("scan", scanned / "home.pcap", "--state-dir", state).stderr
    assert (stored(state), (state / "eve.json").read_text()) == (before, log)
    for capture in (home.save(tmp_path / "start.pcap", slice(60)), scanned / "home.pcap"):
        run("scan", capture, "--state-dir", tmp_path / "grown")
    assert stored(tmp_path / "grown") == before


def test_an_unrelated_capture_adds_to_the_same_devices(home, state, tmp_path):
    other = Home(START_S + 400 * 86400)
    run("scan", other.save(tmp_path / "other.pcap"), "--state-dir", state)
    assert sizes(listed(state)) == Counter(home.ip_bytes()) + Counter(other.ip_bytes())


def test_a_running_daemons_folder_is_refused(scanned, state):
    with claim(state), pytest.raises(UserError, match="another Edgeward is running"):
        run("scan", scanned / "home.pcap", "--state-dir", state)


def test_the_owner_can_switch_off_and_erase(home, state, tmp_path):
    later = Home(START_S + 86400).save(tmp_path / "later.pcap")
    run("traffic", CAMERA, "--off", "--erase", "--state-dir", state)
    run("scan", later, "--state-dir", state)
    assert listed(state, CAMERA) == []
    assert "Recording is off" in run("traffic", CAMERA, "--state-dir", state).stdout
    assert listed(state, LAPTOP)
    run("traffic", "--erase", "--yes", "--state-dir", state)
    assert listed(state) == []
    (tmp_path / "off.yaml").write_text("traffic: {enabled: false}")
    run("scan", later, "--state-dir", tmp_path / "off", "--config", tmp_path / "off.yaml")
    assert listed(tmp_path / "off") == []


def test_merging_and_forgetting_take_the_traffic_along(home, state):
    run("devices", "merge", CAMERA, PI_HOLE, "--state-dir", state)
    run("devices", "forget", LAPTOP, "--state-dir", state)
    found, truth = sizes(listed(state)), home.ip_bytes()
    assert {key[0] for key in found} == {mac(CAMERA), mac(NAS)}
    both = sum(truth[mac(each), "bytes_sent"] for each in (CAMERA, PI_HOLE))
    assert found[mac(CAMERA), "bytes_sent"] == both
    with reading(state) as history:
        chunks = [unpack(body) for (body,) in history.db.execute("SELECT body FROM traffic")]
    kept = {name for chunk in chunks for name in chunk.names}
    assert "cloud.camera.example" in kept
    assert "shop.example" not in kept
