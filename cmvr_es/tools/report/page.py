"""A run as one HTML page, which loads nothing and runs no script."""

from collections.abc import Iterable
from datetime import UTC, datetime
from importlib.resources import files

from cmvr_es.tools import colours
from cmvr_es.tools.report import charts, timeline, verdict, wording
from cmvr_es.tools.report.run import Run
from cmvr_es.tools.report.svg import safe

OPENING = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>cmvr-es report: """
"""Every release's pages begin with this, which is how `--html` knows that it may replace one."""
_ROWS = 100
_FEW_COLUMNS, _FEW_LETTERS = 3, 24
"""On a phone, a table with more columns becomes a list. A cell with more letters may break anywhere."""
_HATCHING = """<svg class="patterns" aria-hidden="true">
<pattern id="hatch" width="6" height="6" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">
<rect width="2" height="6"/></pattern></svg>"""


def page(run: Run) -> str:
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    style += f":root {{ --ume: rgb{colours.LEADER}; --robot: rgb{colours.FOLLOWER}; }}"
    body = "\n".join([_HATCHING, _verdict(run), _events(run), _motion(run), _timing(run), _provenance(run)])
    return (
        f"{OPENING}{safe(wording.sources(run))}</title>\n<style>{style}</style>\n<main>{body}</main></html>\n"
    )


def _verdict(run: Run) -> str:
    whole, summaries = run.nearest("robot").motion.whole, run.summaries.values()
    trip = run.nearest("ume").link.round_trips.percentile(50)
    kept = [episode for episode in run.episodes if not episode.discarded]
    figures = {
        "tracking error, RMS": wording.tracking(whole),
        "peak effort": wording.effort(whole),
        "median round trip": "-" if trip is None else f"{trip * 1000:.1f} ms",
        "frames lost": f"{sum(summary.link.sequences.lost for summary in summaries):,}",
        "gate interventions": f"{run.nearest('robot').gate.interventions.total:,}",
        "good episodes": f"{sum(not episode.flaws for episode in kept)} of {len(kept)}" if kept else "-",
    }
    return "".join(
        [
            f'<p class="note">cmvr-es report · {safe(wording.sources(run))}</p>',
            f"<h1>{safe(verdict.headline(run))}</h1>",
            f'<p class="subhead">{safe(verdict.subhead(run))}</p>',
            *(f'<p class="alarm">{safe(alarm)}</p>' for alarm in verdict.alarms(run)),
            *(
                f"<p>{_swatch(cause)}<b>{wording.CAUSES[cause]}.</b> {safe(advice)}</p>"
                for cause, advice in wording.advice(run)
            ),
            _grid("figures", (f"<div><b>{value}</b>{name}</div>" for name, value in figures.items())),
        ]
    )


def _events(run: Run) -> str:
    edges: dict[str, str] = {edge: wording.EDGES[edge] for edge in run.summaries}
    answers = ", ".join(f"{n:,} {verdict}" for verdict, n in run.nearest("robot").gate.answers.most_common())
    return "".join(
        [
            _heading(run, "Timeline", timeline.key(run), ""),
            _grid("one", timeline.lanes(run)),
            _table(wording.stops(run)),
            _table(wording.stutters(run)),
            _table(wording.episodes(run), "Tracking is the RMS error, contact included. Effort is the peak."),
            _table(wording.interventions(run), answers and f"Its answers to the planner: {answers}."),
            _table(wording.gaps(run)),
            _table(wording.camera_gaps(run)),
            _heading(run, "Loops and link", edges, "Each trace spans the least and the greatest value."),
            _grid("one", charts.health(run)),
        ]
    )


def _motion(run: Run) -> str:
    sides = {"ume": "Leader, or a planner's vetted motion", "robot": "Follower"}
    forces = {"robot": "The robot's effort"}
    note = "Effort is measured torque minus the model's. "
    if "ume" in run.summaries:
        forces["ume"] = "Feedback to the wearer"
        note += "Feedback is clipped, and on the exoskeleton's own axes."
    else:
        note += "Feedback is in the exoskeleton's file."
    return "".join(
        [
            _heading(run, "Leader against follower", sides, "Both are in the robot's joints."),
            _grid("two", charts.positions(run)),
            _heading(run, "Effort against feedback", forces, note),
            _grid("two", charts.torques(run)),
        ]
    )


def _timing(run: Run) -> str:
    note = "How often each duration occurred. Both axes are logarithmic, so that a single late tick shows."
    tables = (f"<div>{_table(table)}</div>" for table in (wording.timing(run), wording.sequences(run)))
    return (
        f'<h2>Distributions</h2><p class="note">{note}</p>{_grid("three", charts.distributions(run))}'
        f"{_grid('two', tables)}{_table(wording.warnings(run))}"
    )


def _provenance(run: Run) -> str:
    rows: list[tuple[str, ...]] = []
    for edge, summary in run.summaries.items():
        header = summary.recording.header
        began = datetime.fromtimestamp(header.unix_ns(summary.start) / 1e9, UTC)
        name = summary.recording.path.name
        rows.append((wording.EDGES[edge], name, f"{began:%Y-%m-%d %H:%M:%S} UTC", header.software_version))
    return _table(wording.Table("Files", ("Edge", "File", "Began, by its own calendar", "Version"), rows))


def _heading(run: Run, title: str, key: dict[str, str], note: str) -> str:
    key = key | ({"gap": "Not recorded"} if run.gaps else {})
    legend = "".join(f'<span class="key">{_swatch(style)}{safe(name)}</span> ' for style, name in key.items())
    return f'<h2>{title}</h2><p class="note">{legend}{safe(note)}</p>'


def _swatch(style: str) -> str:
    return (
        f'<svg class="swatch" viewBox="0 0 12 12"><rect class="{style}" width="12" height="12" rx="2"/></svg>'
    )


def _grid(style: str, cells: Iterable[str]) -> str:
    return f'<div class="{style}">{"".join(cells)}</div>'


def _table(table: wording.Table, note: str = "") -> str:
    if not table.rows:
        return ""

    def cell(tag: str, column: str, words: str) -> str:
        style = "number" if column.startswith(">") else "prose" if len(words) > _FEW_LETTERS else "word"
        return f'<{tag} class="{style}" data-column="{safe(column.lstrip(">"))}">{safe(words)}</{tag}>'

    def row(tag: str, cells: Iterable[str]) -> str:
        return f"<tr>{''.join(cell(tag, *pair) for pair in zip(table.columns, cells, strict=True))}</tr>"

    rows, left_out = table.shortened(_ROWS)
    note += f" These are the first and last; --json has {left_out:,} more." if left_out else ""
    head = row("th", (column.lstrip(">") for column in table.columns))
    body = "".join(row("td", cells) for cells in rows)
    caption = f'<p class="note">{safe(note)}</p>' if note else ""
    style = "many" if len(table.columns) > _FEW_COLUMNS else "few"
    return f'<h2>{table.title}</h2>{caption}<table class="{style}"><thead>{head}</thead>{body}</table>'
