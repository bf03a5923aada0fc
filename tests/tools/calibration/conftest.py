from tests.cli.conftest import cli, lab, terminal

__all__ = ["cli", "lab", "terminal"]
