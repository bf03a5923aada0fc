"""Each controller on a bench of its own: ideal arms, an explicit `now`, and no Trio."""

from cmvr_es.base.identity import local_arm
from cmvr_es.base.joint_records import Target
from cmvr_es.base.joints import ArmReading, Switch, joined, zeros
from cmvr_es.base.messages import ClientKind, EffortSource, RobotMode, State
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.control.modes import Control
from cmvr_es.control.robot.controller import RobotController
from cmvr_es.control.robot.records import Permit, Setpoint
from cmvr_es.control.tick import Order
from cmvr_es.edges.robot.slot import CommandSlot, GuidanceWriter
from cmvr_es.edges.robot.status import RobotStatus
from cmvr_es.edges.ume.loop import build_controller
from cmvr_es.edges.ume.status import RobotView, UmeStatus

PERIOD = 1 / 800
POSE = (0.2, 0.4, 0.0, 0.8, 0.0, 0.0, 0.0, -0.5)


class Bench:
    def __init__(self, controller, link, poses):
        self.controller, self.tick = controller, controller.io.tick
        self.link, self.ticks, self.exiting = link, 0, False
        self.readings = [ArmReading(0.0, q, zeros(8), zeros(8), zeros(8), (False,) * 8) for q in poses]
        self.switches = []
        self.step()

    @property
    def now(self):
        return self.ticks * PERIOD

    def step(self, *orders):
        self.ticks += 1
        tick = self.tick
        tick.time, tick.exiting, tick.order_count = self.now, self.exiting, len(orders)
        tick.orders[: len(orders)] = orders
        for arm, reading in enumerate(self.readings):
            tick.readings[arm].take(reading)
        self.status = self.step_controller()
        outputs = tick.arms[: tick.arm_count]
        self.commands = [output.command.plain() for output in outputs]
        self.command = self.commands[0]
        for arm, (command, output) in enumerate(zip(self.commands, outputs, strict=True)):
            switch = None if output.switch is Switch.NONE else output.switch
            self.switches += [switch] if switch else []
            if switch is Switch.CLEAR:
                self.change(arm, fault=None)
            elif switch:
                self.change(arm, driven=(switch is Switch.TORQUE_ON,) * 8)
            self.obey(arm, command)
        return [str(refusal) or None for refusal in tick.refusals[: len(orders)]]

    def obey(self, arm, command):
        pass

    def change(self, arm=0, **fields):
        self.readings[arm] = self.readings[arm]._replace(**fields)

    def order(self, name, session=""):
        (refusal,) = self.step(Order(Control(name), "", session))
        self.step()
        return refusal

    def run(self, seconds, each_tick=lambda: None):
        for _ in range(round(seconds / PERIOD)):
            each_tick()
            self.step()


class RobotBench(Bench):
    """Its arms are exactly where they are told to be, unless `blocked`."""

    def __init__(self, overrides=None, pose=POSE):
        self.settings = settings = load_robot_settings(None, overrides)
        models = [local_arm(settings, side).model for side in settings.sides]
        self.blocked, self.epoch = False, 0
        poses = [pose if side == "right" else (-pose[0], -pose[1], *pose[2:]) for side in settings.sides]
        controller = RobotController(settings, models, 800.0, True)
        self._writer = GuidanceWriter(controller.guidance)
        super().__init__(controller, CommandSlot(), poses)

    def step_controller(self):
        self._writer.write(self.link)
        self.controller.io.slot = self.link.record()
        self.controller.step()
        return RobotStatus(self.controller.io.copy())

    def obey(self, arm, command):
        if all(self.readings[arm].driven) and any(command.kp) and not self.blocked:
            self.change(arm, q=command.q, dq=command.dq)
        reading = self.readings[arm]
        terms = zip(*command, reading.q, reading.dq, strict=True)
        self.change(arm, torque=tuple(kp * (g - q) + kd * (v - dq) + t for g, v, kp, kd, t, q, dq in terms))

    @property
    def q(self):
        return joined(reading.q for reading in self.readings)

    def grant(self, kind=ClientKind.TELEOPERATOR):
        self.epoch += 1
        self.link = CommandSlot(Permit(self.epoch, "s", kind, self.epoch))

    def send(self, q, dq=None, valid_for=0.03):
        setpoint = Setpoint(self.ticks, self.now, self.now + valid_for, Target.of(q, dq or zeros(len(q))))
        self.link = self.link._replace(aim=setpoint)

    def following(self):
        self.order("torque-on")
        self.grant()
        start = self.q
        self.run(0.35, lambda: self.send(start))
        assert self.status.mode == "following"
        return self


class UmeBench(Bench):
    """Its arms are held still. `hear` plays a robot that is pressing on something with its elbow."""

    def __init__(self, overrides=None):
        self.settings = settings = load_ume_settings(None, overrides)
        pose = (0.4, 0.0, 0.2, 0.9, 0.0, 0.0, -0.3, -0.6)
        poses = [pose if side == "right" else tuple(-x for x in pose) for side in settings.sides]
        super().__init__(build_controller(settings), RobotView(), poses)

    def step_controller(self):
        self.controller.io.robot = self.link.record()
        self.controller.step()
        return UmeStatus(self.controller.io.copy())

    def hear(self, session="s", round_trip=0.002, **changes):
        arms = len(self.readings)
        state = State(
            *(0.0, 0.0, RobotMode.FOLLOWING, self.status.intent.engagement, POSE * arms, zeros(8 * arms)),
            (*POSE[:3], POSE[3] + 0.3, *POSE[4:]) * arms,
            zeros(8 * arms),
            (0.0, 0.0, 0.0, 6.0, 0.0, 0.0, 0.0, 0.0) * arms,
            *(EffortSource.MOTOR_CURRENT, True),
        )
        self.link = RobotView(session, state._replace(**changes), self.now, 0.0, round_trip)

    @property
    def felt(self):
        return self.status.feedback[0][3]

    def engaged(self):
        self.order("torque-on")
        self.hear()
        assert self.order("engage") is None
        self.run(0.6, self.hear)
        assert self.status.mode == "engaged"
        return self
