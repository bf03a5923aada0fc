"""Draws panel.svg: the screen of a real ume-edge, while its simulated wearer pushes on a wall."""

import io
import tempfile
from pathlib import Path

import trio
from rich.console import Console, Group
from rich.terminal_theme import MONOKAI

from cmvr_es.sim.operator import WALL_X
from cmvr_es.sim.processes import child_edge, free_address
from cmvr_es.tools.panel.guidance import Keyboard
from cmvr_es.tools.panel.screen import FRAME_PERIOD, Screen

WIDTH, HEIGHT, SECONDS = 80, 22, 10.0
# Rich's own template fetches a font from the web.
TEMPLATE = """<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font: {char_height}px "DejaVu Sans Mono", Menlo, Consolas, monospace }}
.{unique_id}-title {{ font: bold 18px sans-serif }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">
{backgrounds}<g class="{unique_id}-matrix">{matrix}</g></g>
</svg>
"""


async def capture(folder: Path) -> Group:
    address, screen = free_address(), Screen(Keyboard.EDGE)
    wall, wearer = {"simulation.wall_x": WALL_X}, {"simulation.scenario": "wall"}
    async with (
        child_edge("robot", folder, wall, "--arms=both", f"--listen={address}") as robot,
        child_edge("ume", folder, wearer, "--arms=both", f"--robot={address}") as ume,
    ):
        await ume.wait_until(robot_mode=bool)
        for edge, command in ((robot, "torque-on"), (ume, "torque-on"), (ume, "engage")):
            await edge.command(command)
        began = trio.current_time()
        while (now := trio.current_time()) < began + SECONDS:
            screen.hear(now, status := await ume.status())
            await trio.sleep(FRAME_PERIOD)
        if status["mode"] != "engaged" or status["reason"]:
            raise SystemExit(f"The run was disturbed ({status['reason']}). Try again on a quieter machine.")
        status["events"] = [event for event in status["events"] if str(folder) not in event]
        return screen.frame(now, WIDTH, HEIGHT)


def main() -> None:
    console = Console(file=io.StringIO(), record=True, width=WIDTH)
    with tempfile.TemporaryDirectory() as folder:
        console.print(trio.run(capture, Path(folder)))
    picture = Path(__file__).with_suffix(".svg")
    console.save_svg(
        str(picture), title="ume-edge --arms both", theme=MONOKAI, code_format=TEMPLATE, unique_id="p"
    )
    print(f"wrote {picture}")


if __name__ == "__main__":
    main()
