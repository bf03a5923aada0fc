"""`cmvr-es feel`: what a wearer feels, by delay and grip."""

import logging
from itertools import product

import typer
from rich.console import Console
from rich.progress import track

from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.tools.feel import DELAYS_MS, GRIPS, Feel, measure_feel

_HEADINGS = ("Delay", "Grip", "Free motion", "Smallest felt", "Contact", "Ripple", "Grasp", "Ripple")


def feel(as_json: JsonFlag = False) -> None:
    """Measure free motion, contact and a grasp on simulated arms, at three delays and with two grips."""
    logging.disable()
    errors, cases = Console(stderr=True), list(product(DELAYS_MS, GRIPS))
    rows = [
        measure_feel(*case) for case in track(cases, "Runs", console=errors, disable=not errors.is_terminal)
    ]
    problems = [f"{row.delay_ms} ms, {row.grip}: {row.problem}" for row in rows if row.problem]
    if as_json:
        print_json({"rows": [row._asdict() for row in rows]})
    else:
        for cells in (_HEADINGS, *map(_cells, rows)):
            print("  ".join(c.rjust(max(7, len(h))) for c, h in zip(cells, _HEADINGS, strict=True)))
        for problem in problems:
            print(problem)
    raise typer.Exit(1 if problems else 0)


def _cells(row: Feel) -> tuple[str, ...]:
    return (
        f"{row.delay_ms} ms",
        row.grip,
        f"{row.free_feedback_nm:.2f} Nm",
        "none" if row.smallest_felt_n is None else f"{row.smallest_felt_n:.1f} N",
        f"{row.contact_force_n:.1f} N",
        f"{row.contact_ripple_n:.1f} N",
        f"{row.grasp_nm:.2f} Nm",
        f"{row.grasp_ripple_nm:.2f} Nm",
    )
