"""A freshly assembled arm, the passive driver and a person, in one process on an explicit clock."""

from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.devices.damiao.passive import PassiveMotors
from cmvr_es.devices.port import CanPort
from cmvr_es.sim.cable import Cable
from cmvr_es.sim.rigs import fresh_rig
from cmvr_es.tools.calibration.gripper import gripper_of
from cmvr_es.tools.calibration.guide import Guide
from tests.calibrating import action_for


class Workshop:
    """`slips` maps an action to what the person does in its place, on each try in turn."""

    def __init__(self, edge="robot", side="right", seed=1, overrides=None):
        self.settings = (load_ume_settings if edge == "ume" else load_robot_settings)(None, overrides)
        self.now, self.rig = 0.0, fresh_rig(self.settings, side, seed)
        self.cable = Cable(self.rig, self.clock)
        self.sent, self.told, self.slips = [], [], {}
        self.cable.sent_taps.append(lambda _now, can_id, data: self.sent.append((can_id, data)))

    def clock(self):
        return self.now

    def sleep(self, seconds):
        self.rig.advance(self.now)
        self.now += seconds
        self.rig.advance(self.now)

    def open(self):
        port = CanPort("can0", self.cable.open, self.clock)
        return PassiveMotors(port, self.rig.model.joint_names, self.clock, self.sleep)

    def calibrate(self):
        model = self.rig.model
        return Guide(model, gripper_of(self.settings, model), self.open().angles, self.sleep, self).run()

    def tell(self, text):
        self.told.append(text.strip())

    def ask(self, instruction):
        action = action_for(instruction)
        action = (self.slips.get(action) or [action]).pop(0)
        if callable(action):
            action()
        else:
            self.move(action)

    def move(self, action):
        self.rig.hand.obey(action.split(), tuple(self.rig.plant.q.tolist()))
        while self.rig.hand.is_moving:
            self.sleep(0.02)

    def heard(self, words):
        return any(words in line for line in self.told)
