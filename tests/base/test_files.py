import pytest

from cmvr_es.base.errors import InputError
from cmvr_es.base.files import MAX_KEY_PARTS, Table, read_toml, validate


@pytest.mark.parametrize("form", ["{} = 1", "[{}]", "[[{}]]", "x = {{ {} = 1 }}"])
@pytest.mark.parametrize("part", ["a", " 1 ", '"a.\\""', "'a b'", '""'])
def test_a_dotted_key_has_a_limit_however_it_is_written(tmp_path, form, part):
    (path := tmp_path / "x.toml").write_text(form.format(".".join([part] * MAX_KEY_PARTS)))
    assert read_toml(path, 1)
    path.write_text("\n" + form.format(".".join([part] * (MAX_KEY_PARTS + 1))))
    with pytest.raises(InputError, match="line 2: a dotted key is past the limit of 16 parts"):
        read_toml(path, 1)


def test_dots_in_numbers_and_comments_are_no_key(tmp_path):
    (path := tmp_path / "x.toml").write_text(f"# {'.' * 80}\nx = {[0.5] * 80}")
    assert len(read_toml(path, 1)["x"]) == 80


def test_a_flood_of_mistakes_is_cut_short():
    with pytest.raises(InputError, match="and 900 more"):
        validate(Table, {f"k{n}": 1 for n in range(1000)}, "x.toml")
