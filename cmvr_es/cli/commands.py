"""Every command, grouped by the task that it serves."""

from typing import Any, NamedTuple

from typer.core import TyperGroup


class Command(NamedTuple):
    module: str
    """In this package. It has a function of the command's name."""
    summary: str


TASKS = {
    "Try it in simulation": {
        "demo": Command("demo", "Watch a simulated person drive a simulated robot"),
        "model": Command("model", "Show what is understood of a robot arm"),
    },
    "Run a rig": {
        "robot-edge": Command("edges", "Run the robot's computer"),
        "ume-edge": Command("edges", "Run the exoskeleton's computer"),
        "ctl": Command("ctl", "Send a command, such as estop, to a running edge"),
        "status": Command("status", "Show a running edge's panel"),
    },
    "Bring up a rig": {
        "init": Command("init", "Write the settings for a new rig"),
        "configure": Command("configure", "Set keys in a settings file"),
        "doctor": Command("doctor", "Check a rig without enabling a motor"),
        "flash": Command("flash", "Store the timeout and control mode in the motors"),
        "calibrate": Command("calibrate", "Find zeros and directions, or friction and payload"),
        "certs": Command("certs", "Make TLS keys for the link"),
        "emulate": Command("emulate", "Stand in for the motors, to rehearse"),
        "hand": Command("hand", "Stand in for your hand on an emulated arm"),
    },
    "Drive it from a planner": {
        "validate": Command("validate", "Check a CSV trajectory with no robot"),
        "propose": Command("propose", "Run a CSV trajectory on the robot"),
        "refusals": Command("refusals", "Show what the Safety Gate last refused"),
        "ros": Command("ros", "Bridge the robot to ROS 2"),
    },
    "Use recordings": {
        "report": Command("report", "Explain why the arm stopped or stuttered"),
        "label": Command("label", "List or relabel episodes"),
        "export": Command("export", "Write episodes as a table or a LeRobot dataset"),
        "replay": Command("replay", "Run the controller again on recorded inputs"),
    },
    "Measure the system": {
        "bench": Command("bench", "Time the control loops on this computer"),
        "feel": Command("feel", "Measure the force feedback in simulation"),
        "campaign": Command("campaign", "Test safety under random faults, in simulation"),
    },
}
COMMANDS = {name: command for commands in TASKS.values() for name, command in commands.items()}


class GroupedByTask(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for task, commands in TASKS.items():
            with formatter.section(task):
                formatter.write_dl(
                    [(name.ljust(width), command.summary) for name, command in commands.items()]
                )
