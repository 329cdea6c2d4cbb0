"""`edgeward scan`: the attacks in capture files."""

import json
import sys
import time
from pathlib import Path

import click

from edgeward.cli.loading import loading
from edgeward.cli.options import config_option
from edgeward.cli.stopping import stop_on_signals


@click.command()
@click.argument(
    "captures", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False)
)
@click.option("--json", "as_json", is_flag=True, help="Print only EVE JSON lines.")
@click.option(
    "--html",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Also write a report page.",
)
@click.option("--model", metavar="NAME_OR_DIR", help="maxout, dcnn, dsae or a bundle's folder.")
@click.option(
    "--state-dir",
    type=click.Path(path_type=Path, readable=False),
    metavar="DIR",
    help="Also store incidents, devices and traffic there, for the other commands.",
)
@config_option
def command(
    captures: tuple[Path, ...],
    as_json: bool,
    html: Path | None,
    model: str | None,
    state_dir: Path | None,
    config_path: Path | None,
) -> None:
    """Find attacks in capture files.

    CAPTURES are pcap or pcapng files, compressed or not, folders of them, or - for standard input.
    """
    with loading():
        from edgeward.base.format import printable
        from edgeward.base.malloc import trim_heap, use_one_heap
        from edgeward.base.output import would_replace
        from edgeward.capture.sequence import CaptureSequence, Span
        from edgeward.cli.scan_text import account_lines, show_incidents
        from edgeward.config.list_files import load_lists
        from edgeward.config.load import load_config
        from edgeward.energy.accountant import EnergyAccountant
        from edgeward.energy.hours import usage_of
        from edgeward.energy.stages import StageClock
        from edgeward.energy.summary import summary_lines
        from edgeward.engine import FILE_HOLD_US, Engine
        from edgeward.events.alert import Alert, Event, Notice
        from edgeward.events.buckets import Buckets
        from edgeward.events.eve import eve_record
        from edgeward.models.bundle import load_bundle
        from edgeward.models.scorer import Scorer

    config = load_config(config_path)
    sequence = CaptureSequence(captures)
    scorer = Scorer(load_bundle(model or config.detection.model), config.detection.precision)
    lists = load_lists(config.detection.host_lists)
    use_one_heap()
    trim_heap()
    page = None
    if html:
        from edgeward.cli.output_check import check_page
        from edgeward.web.report import write_report
        from edgeward.web.report_data import ReportData

        check_page(html, sequence.paths)
        page = ReportData(subject=", ".join(path.name for path in captures), model=scorer.card.name)
    store = None
    if state_dir:
        from edgeward.store.scans import storing

        store = click.get_current_context().with_resource(storing(state_dir, config.alerts))

    clock = StageClock()
    hold_us = 0 if sequence.streamed else FILE_HOLD_US
    engine = Engine(scorer, config.detection, clock.enter, hold_us)
    engine.watch_for(lists)
    engine.record_traffic(bool(page or store) and config.traffic.enabled)
    buckets, finished = Buckets(), False
    incidents: dict[int, tuple[Alert, Span]] = {}
    notices: list[str] = []

    def take(events: list[Event]) -> None:
        if page:
            page.add_events(events)
        if store:
            store.add_events(events)
        for notice in (event for event in events if isinstance(event, Notice)):
            if notice.kind == "stale_password":  # the others are news only on a live network
                notices.append(notice.message)
                if as_json:
                    click.echo(json.dumps(eve_record(notice)))
        for alert in (event for event in events if isinstance(event, Alert)):
            known = incidents.get(alert.incident_id)
            capture = known[1] if known else sequence.span_at(alert.first_us)
            incidents[alert.incident_id] = alert, capture
            if as_json:
                click.echo(json.dumps(eve_record(alert) | {"pcap_filename": capture.name}))

    def take_traffic() -> None:
        hourly = engine.traffic.take()
        if page:
            page.add_traffic(hourly)
        if store:
            store.add_traffic(hourly)

    def end_stretch() -> None:
        take_traffic()
        devices, samples = engine.inventory.export(), buckets.samples()
        if page:
            page.end_stretch(devices, samples)
        if store:
            store.end_stretch(devices, samples)

    def tasks() -> dict[str, int]:
        counters = engine.counters()
        return {"packet": counters.packets, "flow": counters.flows_scored, "alert": len(incidents)}

    stop_on_signals(sequence.stop)
    began_s = time.perf_counter()
    with EnergyAccountant(config.energy, clock, tasks) as accountant:
        clock.enter("capture")
        for batch in sequence:
            if batch is None:
                take(engine.finish())
                if page or store:
                    end_stretch()
                finished = True
            else:
                if finished:
                    engine.restart()
                    buckets, finished = Buckets(), False
                events = engine.feed(batch)
                if store:
                    file = sequence.span_at(sys.maxsize)
                    store.add_batch(batch, engine.packets, file.number, file.name)
                take(events)
                if page or store:
                    buckets.add(batch.frames)
                if engine.traffic.full:
                    take_traffic()
            clock.enter("capture")
    seconds = time.perf_counter() - began_s

    counters = engine.counters()
    if not as_json:
        show_incidents(incidents.values(), sequence, counters)
        for message in notices:
            click.echo(f"Notice: {printable(message)}")
        click.echo(
            "\n".join([*account_lines(counters, seconds), *summary_lines(accountant.report())])
        )
    for warning in counters.warnings:
        click.echo(f"edgeward: {warning}", err=True)
    if store:
        store.finish(usage_of(accountant.report()))
        for remark in store.remarks:
            click.echo(f"edgeward: {remark}", err=True)
        if store.stored:
            click.echo(f"Stored. To see it: edgeward console --state-dir {state_dir}", err=True)
    if page and html:
        if would_replace(html) and not sequence.complete:
            sequence.conclude(kept=html)
        page.problems += [*sequence.problems(), *counters.warnings]
        page.add_energy(accountant.report())
        write_report(html, page)
        click.echo(f"Wrote {html}", err=True)
    sequence.conclude()
