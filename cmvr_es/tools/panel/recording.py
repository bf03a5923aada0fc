"""What is being recorded, and where the flight recorder saved its last dump."""

from pathlib import PurePath

from rich.text import Text

from cmvr_es.tools.panel.text import LABEL_WIDTH, Document, labelled

_DUMP_ROWS = 2


def takes_episodes(status: Document) -> bool:
    recording = status.get("recording")
    return bool(recording and recording["path"] and not recording["problem"])


def recording_rows(status: Document) -> list[Text]:
    """The task comes last, since it may be too long for the row."""
    recording = status.get("recording")
    if not (recording and recording["path"]):
        return []
    dropped, episode, task = recording["dropped_ticks"], recording["episode"], recording["task"]
    if recording["problem"]:
        state = (f"ENDED: {recording['problem']}", "bold yellow")
    elif episode:
        state = (f"EPISODE {episode}{task and f': {task}'}", "bold green")
    else:
        state = ("no episode", "")
    losses = (f"{dropped} ticks dropped", "bold yellow" if dropped else "")
    return [labelled("record", f"{PurePath(recording['path']).name}, ", losses, ", ", state)]


def dump_rows(status: Document, width: int) -> list[Text]:
    """A path that is too long loses its start, never the file's name."""
    if not (path := status.get("recording", {}).get("flight_dump")):
        return []
    room = max(2, width - LABEL_WIDTH)
    if len(path) > room * _DUMP_ROWS:
        path = "…" + path[1 - room * _DUMP_ROWS :]
    return [labelled("" if at else "dump", path[at : at + room]) for at in range(0, len(path), room)]
