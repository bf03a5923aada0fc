from tests.cli.conftest import cli, lab

__all__ = ["cli", "lab"]
