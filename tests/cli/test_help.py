import re

import pytest

from cmvr_es.cli.commands import COMMANDS, TASKS
from tests.test_docs import PAGES, ROOT


def test_the_reference_and_the_help_group_the_commands_alike(cli):
    page, shown = (ROOT / "docs/reference/commands.md").read_text(), cli("--help").out
    for task, commands in TASKS.items():
        assert f"| {task} | {', '.join(f'`{name}`' for name in commands)} |" in page
        lines = "".join(rf"  {name} +{command.summary}\n" for name, command in commands.items())
        assert re.search(f"{task}:\n{lines}", shown)


@pytest.mark.slow
def test_every_flag_that_the_manual_gives_a_command_exists(cli):
    manual = "".join(page.read_text() for page in PAGES)
    for name in COMMANDS:
        uses = re.findall(rf"(?:cmvr-es |bin/|`|^){name}((?: [^\s`#]+)+)", manual, re.MULTILINE)
        flags = set(re.findall(r" (--[a-z-]+)", "".join(uses))) - {"--ros-args"}
        assert flags - set(re.findall(r"--[a-z-]+", cli(name, "--help").out)) == set(), name
