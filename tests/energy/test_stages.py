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


def test_short_stretches_are_split_rightly_and_add_up_to_the_cpu_clock():
    clock, true_s = StageClock(), dict.fromkeys(["capture", "features", "inference"], 0.0)
    for _ in range(400):
        for stage, seconds in {"capture": 1e-4, "features": 3e-4, "inference": 1e-4}.items():
            start_s = time.thread_time()
            clock.enter(stage)
            if stage == "capture":
                time.sleep(1e-4)
            burn(seconds)
            true_s[stage] += time.thread_time() - start_s
    clock.enter("overhead")
    found = {stage: clock.seconds()[stage] for stage in true_s}
    assert sum(found.values()) == approx(sum(true_s.values()), rel=0.05)
    assert found == approx(true_s, rel=0.25)
