"""Google's own view of the protocol: what `protoc` makes of protos/."""

import subprocess
import sys
from importlib import import_module
from types import SimpleNamespace

import pytest

from cmvr_es.base.files import shipped


@pytest.fixture(scope="session")
def stock_folder(tmp_path_factory):
    """The stock Python client's modules, and `descriptors`, which has the comments."""
    folder, protos = tmp_path_factory.mktemp("stock"), shipped("protos")
    outputs = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
    descriptors = [f"--descriptor_set_out={folder / 'descriptors'}", "--include_source_info"]
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"--proto_path={protos}"]
    subprocess.run([*protoc, *outputs, *descriptors, *protos.rglob("*.proto")], check=True, timeout=60)
    return folder


@pytest.fixture(scope="session")
def google(stock_folder):
    """The messages and enums of both files."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(stock_folder)
        planner, teleop = (import_module(f"cmvr.teleop.v1.{name}_pb2") for name in ("planner", "teleop"))
    return SimpleNamespace(**vars(planner) | vars(teleop))
