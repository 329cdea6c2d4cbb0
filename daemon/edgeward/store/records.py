"""Incidents as EVE records."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from edgeward.events.entries import Entry, IncidentRecord
from edgeward.events.eve import eve_record
from edgeward.store.evidence_folder import evidence_path


def incident_record(incident: IncidentRecord) -> dict[str, Any]:
    """Its latest phase, as the log and the sinks get it."""
    record = eve_record(incident.alert, interface=incident.interface, blocked=incident.blocked)
    return record | {"response": incident.action} if incident.action else record


def incident_entry(incident: IncidentRecord, action: str = "") -> Entry:
    return Entry(incident.alert, incident_record(incident), action, incident.number)


def history_record(incident: IncidentRecord, state_dir: Path) -> dict[str, Any]:
    """An `alert` record with the latest counts, so that one filter fits the log and the history."""
    alert = replace(incident.alert, phase="start")
    evidence = evidence_path(state_dir.absolute(), alert.incident_id)
    whole = IncidentRecord(alert, incident.interface, incident.blocked, incident.action)
    return incident_record(whole) | {
        "number": incident.label,
        "ongoing": incident.ongoing,
        "evidence": str(evidence) if evidence.exists() else None,
    }
