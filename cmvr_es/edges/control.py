"""The control socket: a Unix socket for its owner alone, with one JSON object a line each way."""

import contextlib
import json
import os
import socket
import tempfile
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

import trio

from cmvr_es.base.errors import CmvrError

Answer = dict[str, Any]
Handler = Callable[[str, Answer], Awaitable[Answer]]
"""Takes the command's name and the whole request."""

MAX_REQUEST_BYTES = 4096
MAX_CLIENTS = 32
_MAX_ANSWER_BYTES = 1 << 20
_REST = 0.002
"""Seconds between one client's requests, so that polling in a loop cannot starve the link."""
_TIMEOUT = 5.0


def default_socket(edge: str) -> Path:
    folder = Path(os.environ.get("XDG_RUNTIME_DIR") or tempfile.gettempdir()) / f"cmvr-es-{os.getuid()}"
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
    except OSError as error:
        raise CmvrError(f"cannot make {folder}: {error.strerror}. Name a socket with --control.") from None
    if folder.lstat().st_uid != os.getuid():
        raise CmvrError(f"{folder} belongs to another user. Name a socket with --control.")
    return folder / f"{edge}-edge.sock"


def is_live(path: Path, kind: int = socket.SOCK_STREAM) -> bool:
    with socket.socket(socket.AF_UNIX, kind) as probe:
        probe.settimeout(1.0)
        try:
            probe.connect(str(path))
        except OSError:
            return False
    return True


@contextlib.contextmanager
def bound_socket(path: Path, kind: int = socket.SOCK_STREAM) -> Iterator[socket.socket]:
    """Takes over a socket that a dead program left behind, but never a live one or any other file."""
    if is_live(path, kind):
        raise CmvrError(f"another program is running on {path}. Stop it, or choose another path.")
    with socket.socket(socket.AF_UNIX, kind) as listener:
        try:
            if path.is_socket():
                path.unlink()
            os.fchmod(listener.fileno(), 0o600)  # Before the bind, so that it is never open to others.
            listener.bind(str(path))
            listener.listen(MAX_CLIENTS)  # At once, or a second copy would take it for a dead program's.
        except OSError as error:
            cause = error.strerror or error
            raise CmvrError(f"cannot make the socket {path}: {cause}. Choose another path.") from None
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)


async def serve_control(listener: socket.socket, handle: Handler) -> None:
    async def serve(stream: trio.SocketStream) -> None:
        await _serve_client(stream, handle, crowded=len(clients.child_tasks) > MAX_CLIENTS)

    with contextlib.closing(trio.socket.from_stdlib_socket(listener.dup())) as own:
        async with trio.open_nursery() as clients:
            # Unlike a bare accept, this outlasts a shortage of file descriptors.
            await trio.serve_listeners(serve, [trio.SocketListener(own)], handler_nursery=clients)


async def _serve_client(stream: trio.SocketStream, handle: Handler, crowded: bool) -> None:
    """Past the limit a client still gets one answer, so that idle clients can never shut out an estop."""
    async with stream:
        with (
            contextlib.suppress(trio.BrokenResourceError),
            trio.move_on_after(1.0 if crowded else float("inf")),
        ):
            async with contextlib.aclosing(_lines(stream, MAX_REQUEST_BYTES)) as lines:
                async for line in lines:
                    answer = await _answer(line, handle)
                    await stream.send_all(json.dumps(answer).encode() + b"\n")
                    if crowded:
                        return
                    await trio.sleep(_REST)


async def _answer(line: bytes, handle: Handler) -> Answer:
    if len(line) > MAX_REQUEST_BYTES:
        return {"ok": False, "error": f"a request may have at most {MAX_REQUEST_BYTES} bytes"}
    try:
        request = json.loads(line)
    except (ValueError, RecursionError):
        request = None
    if not isinstance(request, dict) or not isinstance(request.get("command"), str):
        return {"ok": False, "error": 'send one JSON object a line, such as {"command": "status"}'}
    return await handle(request["command"].strip().lower(), request)


async def _lines(stream: trio.SocketStream, limit: int) -> AsyncGenerator[bytes, None]:
    """Skips empty lines. A line that is over the limit is the last."""
    pending = b""
    async for chunk in stream:
        *complete, pending = (pending + chunk).split(b"\n")
        for line in complete:
            if line.strip():
                yield line
        if len(pending) > limit:
            break
    if pending.strip():
        yield pending


async def ask(path: Path, command: str, **arguments: Any) -> Answer:
    """Sends one command to a running edge, and returns its answer."""
    with trio.move_on_after(_TIMEOUT):
        try:
            async with await trio.open_unix_socket(path) as stream:
                # As UTF-8, since escapes would take a long task past the limit.
                request = json.dumps({"command": command, **arguments}, ensure_ascii=False)
                await stream.send_all(request.encode(errors="backslashreplace") + b"\n")
                async with contextlib.aclosing(_lines(stream, _MAX_ANSWER_BYTES)) as lines:
                    answer: Answer = json.loads(await anext(lines))
                    return answer
        except (OSError, ValueError, trio.BrokenResourceError, StopAsyncIteration):
            raise CmvrError(
                f"no edge answers on {path}. Start one, or name its socket with --control."
            ) from None
    raise CmvrError(f"the edge on {path} did not answer within {_TIMEOUT:g} s.")
