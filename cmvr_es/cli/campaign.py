"""`cmvr-es campaign`: many seeded runs under faults."""

import logging
import multiprocessing
import shlex
import signal
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import track

from cmvr_es.base.pacing import freeze_heap
from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.cli.options import FollowerOption, follower_from
from cmvr_es.sim.campaign.run import Outcome, compile_all, kinds_for, run_once


def campaign(
    seed: Annotated[
        int, typer.Option(min=0, help="The first run's seed; each later run takes the next.")
    ] = 0,
    runs: Annotated[int, typer.Option(min=1, max=1_000_000)] = 20,
    jobs: Annotated[
        int, typer.Option(min=1, max=256, help="Processes. The results do not depend on it.")
    ] = 1,
    follower: FollowerOption = None,
    timeline: Annotated[bool, typer.Option("--timeline", help="Print every run's timeline.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Run both edges on a mock clock under random faults, with a checker on their buses and their link."""
    logging.disable()
    compile_all(follower := follower_from(follower))
    kinds_for(follower)  # An arm that cannot be used is refused here, and not in every run.
    run = partial(run_once, follower=follower)
    freeze_heap()
    errors, began, simulated = Console(stderr=True), time.monotonic(), 0.0
    faults: Counter[str] = Counter()
    violations: list[dict[str, Any]] = []
    with ExitStack() as stack:
        seeds = range(seed, seed + runs)
        pool = stack.enter_context(multiprocessing.Pool(jobs, _ignore_ctrl_c)) if jobs > 1 else None
        outcomes = pool.imap(run, seeds) if pool else map(run, seeds)
        for outcome in track(outcomes, "Runs", runs, console=errors, disable=not errors.is_terminal):
            faults.update(outcome.faults)
            simulated += outcome.seconds
            violations += [
                {"seed": outcome.seed, **violation._asdict(), "timeline": outcome.timeline}
                for violation in outcome.violations
            ]
            if outcome.violations or timeline:
                errors.out(_story(outcome, follower), highlight=False)
    took = time.monotonic() - began
    if as_json:
        report = {"runs": runs, "faults_injected": dict(sorted(faults.items())), "violations": violations}
        print_json(
            report | {"simulated_s": round(simulated, 3), "runs_per_minute": round(60.0 * runs / took, 1)}
        )
    else:
        print("\n".join(f"{count:6}  {kind}" for kind, count in sorted(faults.items())))
        speed = simulated / took
        print(f"{runs} runs, {faults.total()} faults, {simulated:.0f} s simulated at {speed:.1f}x real time.")
        print(f"{60.0 * runs / took:.0f} runs a minute.")
        print(f"Violations: {len(violations) or 'none'}.")
    raise typer.Exit(1 if violations else 0)


def _ignore_ctrl_c() -> None:
    """The parent ends its workers, which would otherwise each print a traceback."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _story(outcome: Outcome, follower: str | None) -> str:
    heading = f"seed {outcome.seed}; to repeat it: cmvr-es campaign --seed {outcome.seed} --runs 1"
    heading += f" --follower {shlex.quote(follower)}" if follower else ""
    return "\n".join([heading, *outcome.timeline, *(f"{v.rule}: {v.detail}" for v in outcome.violations), ""])
