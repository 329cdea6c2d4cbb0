import json
from contextlib import closing

import pytest
from msgspec.structs import replace
from tests.events.samples import alert, device
from tests.support import edgeward

from edgeward.api.devices import Directory, change_device, devices
from edgeward.base.clock import wall_us
from edgeward.base.errors import UserError
from edgeward.events.entries import IncidentRecord
from edgeward.inventory.edits import DeviceChange
from edgeward.store.database import open_writable
from edgeward.store.history import History, Learned

NAS, POSER, PHONE = (f"02:00:00:00:00:0{n}" for n in (1, 2, 3))


@pytest.fixture
def state(tmp_path):
    names = ("nas", "NAS", "phone", "192.0.2.1")
    known = [device(f"192.0.2.{n}", own_name=name) for n, name in enumerate(names, 1)]
    attack = replace(alert(), src_ip="192.0.2.3", src_device=known[2].party())
    with closing(History(open_writable(tmp_path))) as history:
        history.save_learned(Learned(known), wall_us())
        history.save_incidents([IncidentRecord(attack)], wall_us())
    return tmp_path


def test_a_name_that_a_device_took_does_not_let_it_pose(state):
    for look_up in (Directory(state).networks, Directory(state).senders):
        with pytest.raises(UserError, match=f"2 devices.*{NAS}.*{POSER}"):
            look_up("nas")
    change_device(state, DeviceChange("rename", NAS, "Nas"))
    assert (Directory(state).networks("nas"), Directory(state).senders("nas")) == (
        ["192.0.2.1"],
        [NAS],
    )
    assert devices(state)[3].name is None


def test_merge_and_forget_on_a_stopped_folder(state):
    change_device(state, DeviceChange("merge", "phone", POSER))
    change_device(state, DeviceChange("forget", "192.0.2.4"))
    listed = json.loads(edgeward("devices", "--json", "--state-dir", state).stdout)
    assert [(each["mac"], each["other_macs"], each["bytes_sent"]) for each in listed] == [
        (PHONE, [POSER], 1200),
        (NAS, [], 600),
    ]
    assert sorted(listed[0]["addresses"]) == ["192.0.2.2", "192.0.2.3"]


@pytest.mark.parametrize("name", ["10.0.0.1", "a\x1b[2J", "x" * 65, "10.0.0.0/8"])
def test_a_misleading_name_is_refused(state, name):
    with pytest.raises(UserError):
        change_device(state, DeviceChange("rename", "phone", name))


def test_earlier_alerts_show_and_accept_a_new_name(state):
    edgeward("devices", "rename", "phone", "Ana's phone", "--state-dir", state)
    listed = edgeward("alerts", "--device", "anas phone", "--state-dir", state).stdout
    assert "Ana's phone (192.0.2.3)" in listed
    assert "Ana's phone (192.0.2.3)" in edgeward("alerts", "1", "--state-dir", state).stdout
    page = edgeward("report", "-o", "-", "--state-dir", state).stdout
    assert "Ana&#39;s phone (192.0.2.3)" in page
