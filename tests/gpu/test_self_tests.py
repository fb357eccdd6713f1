"""Every example and gallery spec passes `--self-test` on a GPU, on made-up data."""

import re

import pytest

import tpugen
from tests.gpu.job import GpuJob, needs_gpu
from tests.scripts.made_up import small_batch_spec, write_data_for
from tests.scripts.tiny_language import write_model
from tests.specs import EXAMPLES, GALLERY

pytestmark = needs_gpu
# KerasHub needs another Keras.
SPECS = [path for path in (*EXAMPLES, *GALLERY) if "pretrained(" not in path.read_text()]


@pytest.mark.parametrize("path", SPECS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_gpu_takes_the_cpu_s_steps(path, tmp_path, monkeypatch):
    monkeypatch.setenv("TPUGEN_DATA", ".")
    if "hf://" in path.read_text():
        write_model(tmp_path / "tiny", max_position_embeddings=512)
        text, path = re.sub(r'hf://[^"]+', str(tmp_path / "tiny"), path.read_text()), tmp_path / path.name
        path.write_text(text.replace("pack=true", "pack=true, vocabulary=264") if "decoder(" in text else text)
    text = small_batch_spec(path, "jax", "auto")
    write_data_for(tpugen.check(text=text, runtime="copy").plan)
    assert "The self-test passed." in GpuJob(text).self_test()
