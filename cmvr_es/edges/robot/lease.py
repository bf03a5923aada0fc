"""The single control lease."""

from cmvr_es.base.messages import ClientKind
from cmvr_es.control.robot.records import Permit


class Lease:
    def __init__(self, teleoperator_preempts: bool = False) -> None:
        self._preemption = (ClientKind.TELEOPERATOR, ClientKind.PLANNER) if teleoperator_preempts else None
        self.holder: Permit | None = None
        self._epoch = 0

    def acquire(self, session: str, kind: ClientKind, engagement: int) -> Permit | str:
        """Returns the permit, or why there is none. A refusal changes nothing."""
        if kind is ClientKind.OBSERVER:
            return "an observer cannot take the lease"
        if self.holder and self.holder.session != session and (kind, self.holder.kind) != self._preemption:
            return f"the lease is held by a {self.holder.kind}, which must release it first"
        self._epoch += 1
        self.holder = Permit(self._epoch, session, kind, engagement)
        return self.holder

    def release(self, permit: Permit) -> None:
        """Does nothing if the lease has already passed on."""
        if self.holder == permit:
            self.holder = None
