"""`settings=`: a client takes the rig from the file of either edge."""

import pytest

from cmvr_es.client import InputError, LinkError, Tls, open_robot
from cmvr_es.client.rig_settings import address_in, load_either, tls_in
from tests.client.rigs import transport
from tests.worlds import world_with

KEYS = 'tls = {{ authority = "{0}/a.pem", certificate = "{0}/c.pem", key = "{0}/k.pem" }}'


def write(folder, edge, link="", arm=""):
    text = f'format_version = 1\nedge = "{edge}"\n[link]\n{link}\n[right]\ninterface = "sim"\n{arm}\n'
    (path := folder / f"{edge}.toml").write_text(text)
    return path


@pytest.mark.parametrize(("edge", "key"), [("robot", "model"), ("ume", "follower_model")])
async def test_the_file_gives_the_model_and_an_argument_overrides_it(autojump_clock, tmp_path, edge, key):
    path = write(tmp_path, edge, arm=f'{key} = "openarm_v2"')
    async with world_with({"right.model": "openarm_v2"}, {"right.follower_model": "openarm_v2"}) as world:
        async with open_robot(settings=path, _transport=transport(world)) as robot:
            assert len((await robot.state()).q) == 8
        with pytest.raises(LinkError, match="model hash"):
            async with open_robot(settings=path, models={"right": "openarm_v1"}, _transport=transport(world)):
                pass


def test_the_address_and_keys_are_a_clients(tmp_path):
    robot = load_either(write(tmp_path, "robot", 'listen = "0.0.0.0:7"\n' + KEYS.format("robot")), None)
    ume = load_either(write(tmp_path, "ume", 'robot = "127.0.0.2:8"\n' + KEYS.format("ume")), None)
    assert (address_in(robot), address_in(ume)) == ("127.0.0.1:7", "127.0.0.2:8")
    assert tls_in(ume) == Tls(*(tmp_path / "ume" / f"{name}.pem" for name in "ack"))
    with pytest.raises(InputError, match="Copy the planner folder"):
        tls_in(robot)
    (tmp_path / "planner").mkdir()
    assert tls_in(robot) == tls_in(ume) == tmp_path / "planner"
