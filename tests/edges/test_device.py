import pytest
import trio

from cmvr_es.base.pacing import ThreadPacer
from cmvr_es.devices.cycle import ORDER_LIFETIME
from tests.processes import PATIENCE, PATIENT, eventually
from tests.worlds import world_with


async def give_at_once(host, *commands):
    """In this order, without waiting for the answers in between."""
    answers = {}

    async def give(index):
        answers[index] = await host.command(commands[index])

    async with trio.open_nursery() as nursery:
        for index in range(len(commands)):
            nursery.start_soon(give, index)
            await trio.sleep(0.001)
    return [answers[index] for index in sorted(answers)]


async def test_after_a_stall_an_old_start_is_dropped_and_an_old_stop_is_obeyed(autojump_clock):
    async with world_with() as world:
        world.robot.thread_stalled_until = trio.current_time() + ORDER_LIFETIME + 0.02
        start, stop = await give_at_once(world.robot, "torque-on", "estop")
        assert "dropped" in start
        assert stop is None
        assert world.robot.mode == "estop"
        assert not any(motor.status for motor in world.robot.cables["right"].rig.motors)


async def test_an_order_given_twice_before_a_tick_has_one_outcome(autojump_clock):
    async with world_with() as world:
        world.robot.thread_stalled_until = trio.current_time() + 0.03
        assert await give_at_once(world.robot, "torque-on", "torque-on") == [None, None]
        assert world.robot.mode == "holding"


async def test_no_estop_is_called_done_while_the_device_thread_is_stalled(autojump_clock):
    async with world_with() as world:
        world.robot.thread_stalled_until = trio.current_time() + 2.5
        for answer in await give_at_once(world.robot, "estop", "estop"):
            assert "use the physical emergency stop" in answer
        assert "has not ticked" in world.robot.edge.document()["warnings"][0]
        assert await world.until(lambda: world.robot.mode == "estop", 1.0)


@pytest.mark.slow
async def test_both_device_threads_end_the_engagement_by_themselves_while_trio_is_stalled(monkeypatch):
    monkeypatch.setattr("cmvr_es.sim.world.pace_in_task", ThreadPacer(0))
    async with world_with(PATIENT["robot"], PATIENT["ume"]) as world:
        ume, robot = world.ume, world.robot
        with trio.fail_after(PATIENCE):
            while refusal := await world.engage():
                assert "while aligning" in refusal  # On a loaded machine, a late tick looks like contact.

        def stopped():
            felt = any(ume.edge.status.feedback[0])
            return (ume.mode, robot.mode) == ("floating", "holding") and not felt

        eventually(stopped)  # It blocks: no Trio task runs until it returns.
        assert "link watchdog" in ume.reason
        assert all(robot.edge.status.readings[0].driven)

        first = ume.edge.loop.link.peek().session
        assert await world.until(lambda: ume.edge.loop.link.peek().session not in (None, first), PATIENCE)
        await trio.sleep(0.2)
        assert stopped()


async def test_a_robot_whose_bus_went_silent_and_came_back_is_lowered_and_not_dropped(autojump_clock):
    async with world_with() as world:
        robot, cable = world.robot, world.robot.cables["right"]
        assert await robot.command("torque-on") is None
        cable.to_lose.update(dict.fromkeys(range(0x11, 0x19), 1000))
        await trio.sleep(0.2)
        cable.to_lose.clear()
        await trio.sleep(0.5)
        assert (robot.mode, "no reply from any motor" in robot.reason) == ("fault", True)

        assert await robot.command("torque-off") is None
        await trio.sleep(1.0)
        assert all(motor.status == 1 for motor in cable.rig.motors)
        assert await world.until(lambda: not any(motor.status for motor in cable.rig.motors), 2.5)
