"""Every spec of the gallery, and every example, passes `--smoke` on made-up data."""

from pathlib import Path

import pytest

import tpugen
from tests.scripts.made_up import write_data_for
from tests.scripts.project import BACKEND, HUB_MARKS
from tests.specs import EXAMPLES, GALLERY
from tpugen.probes.scripts import built, load

SMALL = (
    'dataset {\nbatch = 4\nvalidation_batch = none\n}\nstrategy {\ndevice = "cpu"\nreplicas = 1\nbackend = "%s"\n}\n'
)
# One of each kind of data. The others are left to `make gallery`.
IN_CI = ("mnist_convnet",)


def case(path):
    marks = [] if path in GALLERY and path.stem in IN_CI else [pytest.mark.full]
    if "hf://" in path.read_text():
        marks += HUB_MARKS
    return pytest.param(path, id=f"{path.parent.name}/{path.stem}", marks=marks)


@pytest.mark.both_backends
@pytest.mark.parametrize("path", [case(path) for path in (*GALLERY, *EXAMPLES)])
def test_a_smoke_run_passes(project, path, request, monkeypatch, capsys):
    if "hf://" in path.read_text():
        request.getfixturevalue("hub")
    monkeypatch.setenv("TPUGEN_DATA", ".")
    plan = tpugen.check("small.tpuspec", text=f'extends "{path}"\n{SMALL % BACKEND}').plan
    write_data_for(plan)
    with built(plan) as folder:  # with random weights in place of ImageNet's
        script = load(folder / "train.py")
        script.main(["--smoke"])
    assert "The smoke run passed." in capsys.readouterr().out and not Path("runs").exists()
