"""Mutual TLS, and the keys that `cmvr-es certs` makes."""

import json
import ssl
import sys
from contextlib import suppress

import pytest
import trio

from cmvr_es.base.errors import InputError, LinkError
from cmvr_es.base.settings.common import TlsSettings
from cmvr_es.cli.main import cmvr_es
from cmvr_es.wire import grpc_server, tls
from tests.wire.raw_client import all_received
from tests.wire.rigs import lease_holder, next_state, served_robot


def keys_in(home, **others):
    return TlsSettings(**{name: home / f"{name}.pem" for name in TlsSettings.model_fields} | others)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def ours(tmp_path):
    return tls.write_keys(tmp_path / "ours", days=1)[0].parent


@pytest.fixture
def theirs(tmp_path):
    return tls.write_keys(tmp_path / "theirs", days=1)[0].parent


@pytest.fixture
def certs(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["cmvr-es", "certs", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            cmvr_es()
        return ended.value.code, *capsys.readouterr()

    return run


async def test_the_commands_keys_open_a_session(certs, tmp_path):
    status, output, _ = certs(tmp_path, "--json")
    assert (status, json.loads(output)["ume"]) == (0, str(tmp_path / "ume"))
    async with served_robot(keys=keys_in(tmp_path / "robot")) as robot:
        for client in json.loads(output).keys() - {"robot"}:
            async with robot.session(keys=keys_in(tmp_path / client)) as session:
                assert len((await next_state(session)).q) == 8


async def test_a_client_without_this_rigs_client_keys_gets_no_session_and_a_hint(ours, theirs):
    strangers = {
        "plaintext": None,
        "another rig's keys": keys_in(theirs / "ume"),
        "those, trusting our robot": keys_in(theirs / "ume", authority=ours / "ume/authority.pem"),
        "the robot's own keys": keys_in(ours / "robot"),
    }
    async with (
        served_robot(keys=keys_in(ours / "robot")) as robot,
        lease_holder(robot, keys_in(ours / "ume")),
    ):
        for name, keys in strangers.items():
            with pytest.raises(LinkError, match="`cmvr-es certs`" if keys else r"needs link\.tls"):
                async with robot.session(keys=keys):
                    pytest.fail(f"a session opened with {name}")


@pytest.mark.parametrize("has_certificate", [True, False])
async def test_a_client_with_no_certificate_gets_not_one_byte(ours, has_certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(ours / "ume/authority.pem")
    if has_certificate:
        context.load_cert_chain(ours / "ume/certificate.pem", ours / "ume/key.pem")
    received = b""
    async with served_robot(keys=keys_in(ours / "robot")) as robot:
        socket = await trio.open_tcp_stream(*robot.address)
        async with socket:
            with suppress(trio.BrokenResourceError):
                received = await trio.SSLStream(
                    socket, context, server_hostname=tls.ROBOT_NAME
                ).receive_some()
    assert bool(received) == has_certificate


async def test_a_handshake_that_never_starts_is_hung_up_on(ours, monkeypatch):
    monkeypatch.setattr(grpc_server, "HANDSHAKE_TIMEOUT", 0.1)
    async with served_robot(keys=keys_in(ours / "robot")) as robot:
        socket = await trio.open_tcp_stream(*robot.address)
        async with socket:
            assert await all_received(socket) == b""


@pytest.mark.parametrize("impostor", ["plaintext", "another rig's robot", "our exoskeleton"])
async def test_a_client_with_keys_talks_only_to_its_own_robot(ours, theirs, impostor):
    keys = {
        "plaintext": None,
        "another rig's robot": keys_in(theirs / "robot", authority=ours / "robot/authority.pem"),
        "our exoskeleton": keys_in(ours / "ume"),
    }
    async with served_robot(keys=keys[impostor]) as robot:
        with pytest.raises(LinkError, match="both need keys from one run of `cmvr-es certs`"):
            async with robot.session(keys=keys_in(ours / "ume")):
                pass


@pytest.mark.parametrize("context", [tls.server_context, tls.client_context])
@pytest.mark.parametrize("setting", TlsSettings.model_fields)
def test_a_bad_key_file_is_named_with_its_cause_and_the_fix(ours, tmp_path, context, setting):
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes((ours / f"robot/{setting}.pem").read_bytes()[:100])
    causes = {"absent": "No such file", "empty": "not .*PEM", "cut": "not .*PEM", "ours": ".*"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=rf"link\.tls\.{setting}: \S*/{name}: {cause}.*`cmvr-es certs`"):
            context(keys_in(ours / "robot", **{setting: tmp_path / name}))


def test_a_key_that_is_not_the_certificates_is_explained(ours):
    with pytest.raises(InputError, match=r"ume/key\.pem: not the .* key of \S*robot/certificate\.pem"):
        tls.server_context(keys_in(ours / "robot", key=ours / "ume/key.pem"))


def test_keys_are_for_their_owner_only_and_the_authoritys_is_not_kept(ours):
    private = [path for path, content in contents(ours).items() if b"PRIVATE KEY" in content]
    assert sorted(private) == sorted(home / "key.pem" for home in ours.iterdir())
    assert {path.stat().st_mode & 0o077 for path in [*private, *ours.iterdir()]} == {0}


@pytest.mark.parametrize("moved_away", [[], ["robot"], ["robot", "ume"]])
def test_existing_keys_are_never_overwritten_or_mixed_with_new_ones(certs, ours, tmp_path, moved_away):
    for role in moved_away:
        (ours / role).rename(tmp_path / role)
    before = contents(ours)
    status, _, errors = certs(ours)
    assert (status, contents(ours)) == (1, before)
    assert "never overwritten. Choose a new folder." in errors


def test_a_folder_that_cannot_be_made_is_explained(certs, tmp_path):
    (file := tmp_path / "file").touch()
    assert certs(file) == (2, "", f"{file}: Not a directory. Choose another folder.\n")
