"""Incidents for a command: from the daemon, or from the history when none is running."""

from pathlib import Path

import msgspec

from edgeward.respond.entries import Incident, Selection
from edgeward.respond.history import reading
from edgeward.service.control import NotRunning, request


def select_incidents(state_dir: Path, selection: Selection) -> list[Incident]:
    try:
        answer = request(state_dir, "alerts", **msgspec.to_builtins(selection))
    except NotRunning:
        with reading(state_dir) as history:
            return [msgspec.structs.replace(i, ongoing=False) for i in history.incidents(selection)]
    return msgspec.convert(answer, list[Incident])
