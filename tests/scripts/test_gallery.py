"""Every spec of the gallery, and every example, passes `--smoke` on made-up data."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.scripts.made_up import on_a_small_batch, write_data_for
from tests.scripts.project import BACKEND, HUB_MARKS
from tests.specs import EXAMPLES, GALLERY
from tpugen.scripts import built, load

# The others are left to `make gallery`.
IN_CI = ("simple_audio", "text_classification_from_scratch")


def case(path):
    marks = [] if path in GALLERY and path.stem in IN_CI else [pytest.mark.full]
    if "pretrained(" in path.read_text() and "hf://" in path.read_text():
        marks += HUB_MARKS
    return pytest.param(path, id=f"{path.parent.name}/{path.stem}", marks=marks)


@pytest.mark.both_backends
@pytest.mark.parametrize("path", [case(path) for path in (*GALLERY, *EXAMPLES)])
@pytest.mark.full_on_jax
def test_a_smoke_run_passes(project, path, request, monkeypatch, capsys):
    if "hf://" in path.read_text():
        request.getfixturevalue("hub")
    monkeypatch.setenv("TPUGEN_DATA", ".")
    plan = on_a_small_batch(path, BACKEND)
    write_data_for(plan)
    with built(plan) as folder:  # with random weights in place of ImageNet's
        # This process would keep a large model's gigabytes, and it can't turn oneDNN off.
        is_large = "language_model(" in path.read_text() or plan.dataset.batch.size.value == 1
        wants_onednn = BACKEND == "jax" or 'ONEDNN_OPTS", "1"' in (folder / "train.py").read_text()
        if is_large or (plan.graph.has("convolution") and not wants_onednn):
            monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS")
            print(subprocess.check_output([sys.executable, folder / "train.py", "--smoke"], text=True))
        else:
            load(folder / "train.py").main(["--smoke"])
    assert "The smoke run passed." in capsys.readouterr().out and not Path("runs").exists()
