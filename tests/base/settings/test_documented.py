"""The manual has every key of every file, and docs/settings.md gives the default that the code has."""

import re
import tomllib
from pathlib import Path
from typing import get_args

import pytest

from cmvr_es.base.files import Table
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.settings.calibration import Calibration
from cmvr_es.base.settings.fields import Address
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings

DOCS = Path(__file__).parents[3] / "docs"
PAGE = (DOCS / "settings.md").read_text()


def rows(*headings):
    """The second column by the first, for the tables under these headings."""
    sections = [section for section in PAGE.split("\n## ") if section.startswith(headings)]
    return dict(re.findall(r"^\| `([\w.]+)` \| (.*?) \|", "\n".join(sections), re.MULTILINE))


def fields(schema, prefix=""):
    for name, field in schema.model_fields.items():
        kinds = (field.annotation, *get_args(field.annotation))
        if table := next((k for k in kinds if isinstance(k, type) and issubclass(k, Table)), None):
            name = {"right": "SIDE", "left": "SIDE"}.get(name, name)
            yield from fields(table, "FRAME." if table.__name__ == "Frame" else f"{prefix}{name}.")
        else:
            yield prefix + name, field


@pytest.mark.parametrize(
    ("schema", "headings"),
    [
        (RobotSettings, ("Both edges", "robot-edge")),
        (UmeSettings, ("Both edges", "ume-edge")),
        (Calibration, ("Calibration",)),
    ],
)
def test_the_page_lists_every_key_and_no_other(schema, headings):
    assert rows(*headings).keys() == dict(fields(schema)).keys()


@pytest.mark.parametrize(("schema", "edge"), [(RobotSettings, "robot-edge"), (UmeSettings, "ume-edge")])
def test_the_page_gives_the_true_defaults(schema, edge):
    documented = rows("Both edges", edge)
    for key, field in fields(schema):
        default, cell = field.default, documented[key]
        if field.is_required() or default is None:
            assert cell == ("required" if field.is_required() else "unset"), key
        else:
            value = tomllib.loads(f"value = {cell.strip('`')}")["value"]
            value = tuple(value) if isinstance(value, list) else value
            assert value == (str(default) if isinstance(default, Address) else default), key


def test_the_models_page_names_every_key_of_a_model_file_and_no_other():
    section = (DOCS / "reference/models.md").read_text().partition("## Model files")[2]
    named, keys = set(re.findall(r"`([\w.]+)`", section)), dict(fields(ArmModel)).keys()
    assert keys - named == set()
    assert {name for name in named if "." in name} - keys == set()
