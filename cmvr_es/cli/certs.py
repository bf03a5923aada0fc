"""`cmvr-es certs`: the keys for one rig."""

from pathlib import Path
from typing import Annotated

import typer

from cmvr_es.base.errors import InputError
from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.wire.tls import write_keys


def certs(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write them.")] = Path("certs"),
    days: Annotated[int, typer.Option(min=1, max=36500, help="How long they are valid.")] = 3650,
    as_json: JsonFlag = False,
) -> None:
    """Make mutual-TLS keys for a robot, an exoskeleton and a planner."""
    try:
        homes = write_keys(folder, days)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Choose another folder.") from None
    if as_json:
        print_json({home.name: str(home) for home in homes})
        return
    print("Copy each folder to its own computer, beside the settings file, and add its line under [link]:")
    for home in homes:
        files = ", ".join(f'{key} = "{home.name}/{key}.pem"' for key in ("authority", "certificate", "key"))
        print(f"\n{home}\n  tls = {{ {files} }}")
