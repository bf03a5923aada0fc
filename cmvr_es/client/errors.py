"""What the client raises, besides `InputError` and `LinkError`."""

from cmvr_es.base.errors import CmvrError, LinkError
from cmvr_es.base.proposals import Finding

ASK_AGAIN = ". Call acquire() to ask for it again."


def for_the_command_line(error: Exception) -> str:
    """Its message, whose advice is otherwise for programs and settings files."""
    message = str(error).removesuffix(ASK_AGAIN)
    return message.replace("needs link.tls", "needs --tls with the planner's folder")


class LeaseError(CmvrError):
    """This program may not move the robot: it was refused the lease, or has not asked for it."""


class LeaseLostError(LeaseError):
    """The robot took the lease away, and has stopped. `acquire` asks for it again."""


class ThinkTimeoutError(LinkError):
    """The program went quiet while it held the lease, so the robot stopped and ended the session."""


class UnreachableError(CmvrError):
    """No joint angles within the limits were found for a tool pose."""


class RejectedError(CmvrError):
    """The Safety Gate refused a move, or ended it early."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding

    def __str__(self) -> str:
        return f"the move did not finish ({self.finding.reason}): {self.finding.detail}"
