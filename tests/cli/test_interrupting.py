import pytest

from cmvr_es.cli import feel, label, model, refusals


@pytest.mark.parametrize(
    "interrupt", [KeyboardInterrupt(), BaseExceptionGroup("from a nursery", [KeyboardInterrupt()])], ids=repr
)
@pytest.mark.parametrize("module", [feel, label, model], ids=lambda module: module.__name__)
def test_ctrl_c_has_one_status_wherever_it_lands(cli, monkeypatch, module, interrupt):
    def command():
        raise interrupt

    name = module.__name__.rpartition(".")[2]
    monkeypatch.setattr(module, name, command)
    status, _, err = cli(name)
    assert (status, "Traceback" in err) == (130, False)


def test_a_released_command_keeps_its_status(cli, monkeypatch):
    def command():
        raise BaseExceptionGroup("from a nursery", [KeyboardInterrupt()])

    monkeypatch.setattr(refusals, "refusals", command)
    assert cli("refusals").status == 1
