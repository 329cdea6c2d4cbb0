import threading
import time

from pytest import approx  # noqa: PT013

from edgeward.energy.stages import StageClock


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def test_stages_get_cpu_time_and_not_waiting_time():
    clock = StageClock()
    burn(0.02)
    clock.enter("features")
    burn(0.06)
    clock.enter("capture")
    time.sleep(0.1)
    clock.enter("inference")
    burn(0.03)
    expected = {"capture": 0, "features": 0.06, "inference": 0.03, "alerting": 0, "overhead": 0.02}
    assert clock.seconds() == approx(expected, abs=0.01)


def test_each_thread_has_its_own_stage():
    clock, burnt, leave = StageClock(), threading.Event(), threading.Event()

    def sink():
        clock.enter("alerting")
        burn(0.05)
        burnt.set()
        leave.wait(60)

    clock.enter("capture")
    thread = threading.Thread(target=sink)
    thread.start()
    burnt.wait(60)
    during = clock.seconds()
    leave.set()
    thread.join()
    time.sleep(0.05)
    after = clock.seconds()
    assert (during["alerting"], during["capture"]) == approx((0.05, 0), abs=0.01)
    assert all(after[stage] >= during[stage] for stage in during)
