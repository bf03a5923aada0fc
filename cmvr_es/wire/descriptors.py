"""The descriptors of all of protos/, which `bin/generate` makes. Reflection and recordings carry them."""

from importlib.resources import files

DESCRIPTORS = files(__package__).joinpath("descriptors.binpb").read_bytes()
"""A FileDescriptorSet."""
