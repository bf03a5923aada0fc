"""Both ends of a FetchPictures stream. A JPEG goes in pieces, between which control gets its turn."""

import math
from contextlib import suppress

import trio

from cmvr_es.base.errors import CameraError, LinkError, ProtocolError
from cmvr_es.base.pictures import MAX_PICTURE_BYTES, Picture, Served
from cmvr_es.wire._generated.cmvr.teleop import v1 as pb
from cmvr_es.wire.codec import parse
from cmvr_es.wire.stream import FetchPicture, Stream
from cmvr_es.wire.values import text

_PIECE_BYTES = 16_000
"""With its other fields, a piece fits one HTTP/2 frame."""
_LEAST_PERIOD = 0.004
"""Seconds between answers on one stream, so that a client's tight loop cannot crowd out control."""


class Unchanged:
    """The stream's codec. Messages are parsed here."""

    def encode(self, frame: bytes) -> bytes:
        return frame

    def decode(self, data: bytes) -> bytes:
        return data


async def serve_pictures(stream: Stream[bytes, bytes], fetch: FetchPicture) -> None:
    """To the stream's end. Nothing that a client does makes it raise."""
    with suppress(LinkError):
        while True:
            request = parse(pb.PictureRequest, await stream.receive())
            after = -math.inf if request.after is None else request.after
            try:
                (time, jpeg), age = await fetch(text(request.camera), after)
            except CameraError as error:
                await stream.send(bytes(pb.PicturePiece(last=True, problem=text(str(error)))))
            else:
                for start in range(0, len(jpeg), _PIECE_BYTES):
                    end = start + _PIECE_BYTES
                    await stream.send(bytes(pb.PicturePiece(time, age, jpeg[start:end], end >= len(jpeg))))
                    await trio.lowlevel.checkpoint()
            await trio.sleep(_LEAST_PERIOD)


async def fetch_picture(stream: Stream[bytes, bytes], name: str, after: float) -> Served:
    await stream.send(bytes(pb.PictureRequest(name, after if math.isfinite(after) else None)))
    jpeg = bytearray()
    while len(jpeg) <= MAX_PICTURE_BYTES:
        piece = parse(pb.PicturePiece, await stream.receive())
        if piece.problem:
            raise CameraError(text(piece.problem))
        jpeg += piece.jpeg
        if piece.last:
            return Served(Picture(piece.captured_at, bytes(jpeg)), piece.age)
    raise ProtocolError(f"a picture had over {MAX_PICTURE_BYTES} bytes")
