"""Errors that are meant for people: each message names the cause and the fix."""


class CmvrError(Exception):
    """Something was refused or failed. The command line prints the message and exits 1."""


class InputError(CmvrError):
    """A file or an argument cannot be used. The command line prints the message and exits 2."""


class CameraError(CmvrError):
    """A camera has no fresh picture. Control goes on."""


class LinkError(CmvrError):
    """The stream to the other computer could not be opened, or has ended."""


class ProtocolError(LinkError):
    """The peer broke the protocol, which ends its session."""
