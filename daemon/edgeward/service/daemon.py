"""The daemon: its parts, and the loop that carries packets through them."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from edgeward.base.clock import wall_us
from edgeward.base.errors import UserError
from edgeward.base.faults import FaultLatch
from edgeward.base.malloc import trim_heap, use_one_heap
from edgeward.capture.batch import Batch
from edgeward.capture.live import LiveCapture
from edgeward.config.list_files import load_lists
from edgeward.config.schema import Config
from edgeward.energy.accountant import EnergyAccountant
from edgeward.energy.health import HealthWatch
from edgeward.energy.hours import HourlyUsage
from edgeward.energy.stages import StageClock
from edgeward.engine import Engine
from edgeward.events.alert import Event, Notice
from edgeward.events.entries import Sample
from edgeward.firewall.block import Block
from edgeward.firewall.blocker import Blocker
from edgeward.inventory.device import Device
from edgeward.inventory.edits import DeviceChange
from edgeward.models.bundle import load_bundle
from edgeward.models.jobs import own_models
from edgeward.models.scorer import Scorer
from edgeward.net.network_watcher import NetworkWatcher
from edgeward.notify.factory import configured_sinks
from edgeward.notify.presence import Presence
from edgeward.service.checkpoint import Checkpointer, Totals
from edgeward.service.commands import Commands
from edgeward.service.control_server import serving_control
from edgeward.service.link_watch import LinkWatch
from edgeward.service.loop_queue import LoopQueue
from edgeward.service.metrics import serving_metrics
from edgeward.service.monitor import Monitor, Setup
from edgeward.service.network_follower import NetworkFollower
from edgeward.service.own_traffic import OwnTraffic
from edgeward.service.replaceable import Replaceable
from edgeward.service.responder import Responder
from edgeward.service.subscribers import Subscribers
from edgeward.service.supervision import Supervisor, announce
from edgeward.store.history import Learned
from edgeward.store.silences import Silences
from edgeward.store.state_dir import claim

log = logging.getLogger(__name__)

CHORES_EVERY_S = 1.0


def load_scorer(config: Config) -> Scorer:
    return Scorer(load_bundle(config.detection.model), config.detection.precision)


def run_daemon(load: Callable[[], Config], loop_queue: LoopQueue) -> None:
    """Runs until a signal stops it. `load` reads the configuration, now and at each reload."""
    with ExitStack() as stack:
        daemon = Daemon(load, loop_queue, stack)
        daemon.run()
    log.info("stopped after %s packets", f"{daemon.capture.packets:,}")


class Daemon:
    """The running parts. Making one starts them, and closing `stack` stops them in reverse.

    Only the thread that calls `run` feeds or rebuilds the engine; others post it jobs.
    """

    def __init__(self, load: Callable[[], Config], loop_queue: LoopQueue, stack: ExitStack) -> None:
        self._load, self.loop_queue = load, loop_queue
        config = self._first_config = load()
        self.state_dir = Path(config.state_dir)
        self.clock = StageClock()
        self.supervisor = Supervisor()
        self.subscribers = Subscribers()
        self.silences = Silences(self.state_dir)
        self._silence_ends_us = math.inf
        self.faults = {
            "silences": FaultLatch(),
            "reload": FaultLatch(warn=lambda text: self.responder.notice("reload_refused", text)),
            "restart": FaultLatch(),
        }
        self._blocks_full = FaultLatch(warn=lambda text: self.responder.notice("table_full", text))
        self._reloader = threading.Thread()

        scorer, enter = load_scorer(config), self.clock.enter
        self.setup = Setup(config, scorer.card)
        use_one_heap()
        self.engine = Engine(scorer, config.detection, enter)
        self.engine.watch_for(load_lists(config.detection.host_lists))
        self.engine.open_tunnels(config.blocking.mode != "block")
        follower = NetworkFollower(config.capture.interfaces)
        self.faults["network"] = follower.fault
        watched = replace(config.capture, interfaces=follower.names)
        # At boot an adapter may be late. In a terminal, a name that does not exist is a mistake.
        wait = self.supervisor.listening or not config.capture.interfaces
        self.capture = stack.enter_context(LiveCapture(watched, wait))
        stack.enter_context(claim(self.state_dir))
        self.blocker = Blocker(
            config.blocking,
            self.state_dir,
            scorer.card,
            self.capture.names,
            self.engine.inventory,
            enter,
            lambda: loop_queue.post(lambda: self._respond(())),
        )
        self._presence = Presence(lambda: self.monitor.figures(), enter)
        self.faults["home_assistant"] = self._presence.fault
        self.responder: Responder = Responder(
            config.alerts,
            self.state_dir,
            self.capture.name_at,
            self.blocker,
            [announce, self.subscribers.tell, self._presence.hear],
            enter,
        )
        self.links = LinkWatch(time.monotonic())
        self._own_traffic = OwnTraffic(self.engine.ignore_local)
        self._own_traffic.watch([*self.responder.sinks.values(), self._presence])
        self._energy = Replaceable(stack, self._accountant(config))
        self.health = stack.enter_context(HealthWatch(Path(config.energy.root), self.state_dir))
        self.monitor = self._monitor()
        self._metrics = Replaceable(stack, self._metrics_server(config))
        self._restore()
        stack.enter_context(self.blocker)
        self._usage = HourlyUsage()
        self._record_traffic(config)
        self.checkpointer = Checkpointer(self._totals, self._learned, self._save, time.monotonic())
        stack.enter_context(self._presence).configure(config.alerts)
        stack.enter_context(self.responder.running())
        stack.enter_context(NetworkWatcher(partial(follower.follow, self._network_changed)))
        stack.enter_context(serving_control(self.state_dir, self._commands().handlers()))

    def run(self) -> None:
        trim_heap()
        self._announce_ready()
        self._loop()
        self.supervisor.tell("STOPPING=1")
        self._feed(self.capture.read_last())
        self._respond(self.engine.finish())
        self.checkpointer.flush(time.monotonic(), last=True)

    def _accountant(self, config: Config) -> EnergyAccountant:
        accountant = EnergyAccountant(config.energy, self.clock, self._tasks)
        self._own_traffic.watch([accountant.meter])
        return accountant

    def _metrics_server(self, config: Config) -> AbstractContextManager[str | None]:
        return serving_metrics(config.metrics, self.monitor.snapshot, self.health.read)

    def _monitor(self) -> Monitor:
        return Monitor(
            state_dir=self.state_dir,
            capture=self.capture,
            links=self.links,
            blocker=self.blocker,
            responder=self.responder,
            silences=self.silences,
            faults=[*self.faults.values()],
            counters=self.engine.counters,
            devices=lambda: len(self.engine.inventory.devices),
            energy=lambda: self._energy.current.report(),
            setup=lambda: self.setup,
            metrics_url=lambda: self._metrics.current,
        )

    def _commands(self) -> Commands:
        return Commands(
            monitor=self.monitor,
            firewall=self.blocker.commands,
            responder=self.responder,
            subscribers=self.subscribers,
            silences=self.silences,
            health=self.health.read,
            apply_silences=partial(self.loop_queue.call, self._apply_silences),
            with_devices=lambda job: self.loop_queue.call(lambda: job(self.engine.inventory)),
            samples=partial(self.loop_queue.call, self.checkpointer.unsaved),
            devices=partial(self.loop_queue.call, self.engine.inventory.export),
            change_device=lambda change: self.loop_queue.call(partial(self._change_device, change)),
            save_learned=partial(self.loop_queue.call, self._save_learned),
        )

    def _network_changed(self, names: tuple[str, ...]) -> None:
        self.blocker.network_changed(names)
        self.loop_queue.post(lambda: self._watch(names))

    def _watch(self, names: tuple[str, ...]) -> None:
        moved = names != self.capture.names
        self.capture.watch(names)
        if moved:
            log.info("the network changed; now watching %s", self._state())
            self.supervisor.tell(f"STATUS=Watching {self._state()}")

    def _restore(self) -> None:
        """What cannot be read makes the daemon noisier, but does not stop it from starting."""
        learned = self.responder.recorder.learned()
        self.engine.inventory.restore(learned.devices)
        self.engine.restore_state(learned.detectors)
        try:
            self.silences.load()
        except UserError as error:
            self.faults["silences"].begin(f"no silence applies: {error}")
        else:
            self._apply_silences()

    def _apply_silences(self) -> list[Block]:
        self.faults["silences"].end()
        current = self.silences.current(wall_us())
        self._silence_ends_us = min((s.until_us for s in current if s.until_us), default=math.inf)
        self.engine.silence(current)
        return self.blocker.lift_silenced(self.engine.is_silenced)

    def _learned(self) -> Learned:
        return Learned(self.engine.inventory.export(), self.engine.export_state())

    def _save(self, learned: Learned, samples: list[Sample]) -> None:
        self.responder.recorder.save_state(learned, samples)
        self.responder.recorder.save_traffic(self.engine.take_traffic(), self._usage.take())

    def _record_traffic(self, config: Config) -> None:
        self.engine.record_traffic(config.traffic.enabled)
        self.responder.recorder.limit_traffic(config.traffic)

    def _save_learned(self) -> None:
        self.checkpointer.flush(time.monotonic())

    def _change_device(self, change: DeviceChange) -> Device:
        device = self.engine.inventory.change(change)
        self._save_learned()
        return device

    def _state(self) -> str:
        config, card = self.setup
        return (
            f"{', '.join(self.capture.names) or 'no interface yet'} in {config.blocking.mode} mode"
            f" with {card.name} ({config.detection.precision})"
        )

    def _announce_ready(self) -> None:
        state = self._state()
        served = f"; metrics are at {url}" if (url := self._metrics.current) else ""
        log.info("watching %s; alerts go to %s%s", state, self.state_dir / "eve.json", served)
        self.supervisor.tell("READY=1", f"STATUS=Watching {state}")

    def _loop(self) -> None:
        capture, engine, loop_queue = self.capture, self.engine, self.loop_queue
        enter = self.clock.enter
        every_s = min(CHORES_EVERY_S, self.supervisor.watchdog_s or CHORES_EVERY_S)
        chores_at_s = fed_s = 0.0
        while not loop_queue.stopping:
            enter("capture")
            self._feed(capture.read(min(engine.timeout_s, every_s), loop_queue.descriptor))
            self._respond(engine.tick(wall_us()))
            now_s = time.monotonic()
            if capture.woken:
                enter("overhead")
                loop_queue.run_jobs()
            if loop_queue.reload_wanted and not self._reloader.is_alive():
                loop_queue.reload_wanted = False
                self._reloader = threading.Thread(target=self._reload, name="reload", daemon=True)
                self._reloader.start()
            if now_s >= chores_at_s:
                chores_at_s = now_s + every_s / 2
                self._chores(now_s)
                # Fed from here alone, so that a loop that is stuck gets the service restarted.
                if (watchdog_s := self.supervisor.watchdog_s) and now_s - fed_s >= watchdog_s / 2:
                    self.supervisor.tell("WATCHDOG=1")
                    fed_s = now_s

    def _feed(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            events = self.engine.feed(batch)
            self.clock.enter("alerting")
            # A busy link's evidence is a sample anyway, and one block of each turn gives it.
            if events or not self.capture.behind:
                self.responder.evidence.remember(batch, self.engine.packets)
                self._respond(events)
            self.clock.enter("capture")

    def _respond(self, events: Sequence[Event]) -> None:
        if events:
            self.clock.enter("alerting")
            if any(isinstance(event, Notice) for event in events):
                self.checkpointer.save_soon(time.monotonic())
        self.responder.respond(events)

    def _chores(self, now_s: float) -> None:
        if not self.responder.recorder.working:
            raise RuntimeError("the recorder has died")  # better restarted than mute
        capture = self.capture
        due = self.links.look(
            capture.packets_by_interface, capture.packets, capture.dropped, capture.missing, now_s
        )
        for kind, message in due:
            self.responder.notice(kind, message)
        if self.engine.traffic.full:
            self.checkpointer.save_soon(now_s)
        if wall_us() >= self._silence_ends_us:
            self._apply_silences()
        self.blocker.follow_devices(now_s)
        self._blocks_full.update(self.blocker.fullness)
        self.checkpointer.tend(now_s)

    def _tasks(self) -> dict[str, int]:
        counters = self.engine.counters()
        alerts = sum(dict(self.responder.alerts).values())
        return {"packet": counters.packets, "flow": counters.flows_scored, "alert": alerts}

    def _totals(self) -> Totals:
        self.clock.enter("overhead")  # sampling and saving begin here; other chores watch capture
        accountant = self._energy.current
        counters, report = self.engine.counters(), accountant.report()
        self._usage.note(report, wall_us(), accountant)
        joules = sum(account.device_joules for account in report.accounts.values())
        return Totals(wall_us(), counters.packets, counters.bytes, time.process_time(), joules)

    def _reload(self) -> None:
        """In a thread of its own, so that packets flow while files are read and checked."""
        self.supervisor.reloading()
        self.faults["reload"].end()  # each reload gets an answer of its own
        trim_heap()
        try:
            self._adopt(self._load())
        except Exception as error:  # systemd waits for an answer, whatever went wrong
            if not isinstance(error, UserError):
                log.exception("the reload failed")
            self.faults["reload"].begin(f"reload refused, so the old settings stay: {error}")
            self.supervisor.tell("READY=1", f"STATUS={self.faults['reload'].message}")
            return
        finally:
            trim_heap()
        self.faults["restart"].end()
        if fixed := needing_restart(self._first_config, self.setup.config):
            self.faults["restart"].begin(f"the change to {' and '.join(fixed)} waits for a restart")
        log.info("reloaded the configuration and the model")
        self._announce_ready()

    def _adopt(self, config: Config) -> None:
        """Whatever can be refused comes first, so that a refusal changes nothing."""
        scorer, sinks = load_scorer(config), configured_sinks(config.alerts)
        detection = replace(config.detection, max_flows=self._first_config.detection.max_flows)
        self.engine.check(scorer)
        lists = load_lists(detection.host_lists)
        own_models(detection.job_models, detection.precision)
        self._own_traffic.watch(sinks.values())
        old = self.setup.config
        with ExitStack() as replacements:
            if config.metrics != old.metrics:
                replacements.enter_context(self._metrics.replacing(self._metrics_server(config)))
            if config.energy != old.energy:
                replacements.enter_context(self._energy.replacing(self._accountant(config)))
            self.blocker.reconfigure(config.blocking, scorer.card)
            # At once, so that the new receivers hear of the blocks that this makes.
            self.loop_queue.post(lambda: self.responder.reconfigure(config.alerts, sinks))
        self.setup = Setup(config, scorer.card)
        self._presence.configure(config.alerts)
        self.loop_queue.post(lambda: self.engine.open_tunnels(config.blocking.mode != "block"))
        self.loop_queue.post(lambda: self._record_traffic(config))
        self.loop_queue.post(lambda: self.engine.watch_for(lists))
        self.loop_queue.call(lambda: self.engine.reconfigure(scorer, detection))
        if config.blocking.mode == "block" != old.blocking.mode:
            self.loop_queue.post(self.responder.reconsider)


def needing_restart(first: Config, now: Config) -> list[str]:
    """These size the ring and the tables, or name them, so changing one would lose flows."""
    pairs = {
        "capture": (first.capture, now.capture),
        "detection.max_flows": (first.detection.max_flows, now.detection.max_flows),
        "state_dir": (first.state_dir, now.state_dir),
    }
    return [key for key, (before, after) in pairs.items() if before != after]
