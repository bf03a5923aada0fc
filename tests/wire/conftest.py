"""Google's own view of the protocol: what `protoc` makes of protos/."""

import importlib.util
import subprocess
import sys

import pytest

from cmvr_es.files import shipped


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
    spec = importlib.util.spec_from_file_location("teleop_pb2", stock_folder / "cmvr/teleop/v1/teleop_pb2.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
