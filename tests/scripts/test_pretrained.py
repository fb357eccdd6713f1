"""`pretrained(...)`, taps, and patterns in `freeze`."""

from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest

from tests.scripts.listings import named
from tests.scripts.project import ARRAYS, needs_hub, save_arrays
from tests.specs import plan, spec
from tpugen.templates.runtime.examples.examples import Examples
from tpugen.templates.runtime.fields.collection import Fields
from tpugen.templates.runtime.fields.text import Text
from tpugen.templates.runtime.io.hub_files import HubFolder

pytestmark = pytest.mark.both_backends
MINILM, RESNET = "hf://sentence-transformers/all-MiniLM-L6-v2", "hf://timm/resnet18.a1_in1k"
AWKWARD = [
    "Wörld, don't  STOP!",
    "東京タワー 👍🏽",
    "e\u0301\u200b[SEP]\tx-ray\n$1,200.50",
    "",
    "supercalifragilistic " * 9,
]


def changed(model, before):
    pairs = zip(model.weights, before, strict=True)
    return {weight.path for weight, old in pairs if not np.array_equal(weight.numpy(), old)}


def test_a_run_can_be_built_on_tapped_and_partly_frozen(project):
    save_arrays()
    layers = 'Flatten(); Dense(6, name="block1"); Dense(5, name="block2"); Dense(4, name="block3"); Dense(classes)'
    first = project(spec(dataset=ARRAYS, model=layers), "first").train()
    model = 'pretrained("runs/first", taps=["block1", "block3"], name="base", output_shape=[(6,), (4,)]); Concatenate(); Dense(classes)'
    job = project(spec(dataset=ARRAYS, model=model, train='length = 1 epoch; freeze = ["ba*/block[12]"]')).train()
    base = job.model().get_layer("base")
    assert {path.rpartition("/")[0][-6:] for path in changed(base, first.weights()[:6])} == {"block3"}
    Path("runs/first").rename("gone")
    assert job.infer().json("report")["loss"] == pytest.approx(job.json("history")["val_loss"][-1])
    Path("gone").rename("runs/first")
    with pytest.raises(SystemExit, match="'base/stack1', which fits no layer"):
        project(spec(dataset=ARRAYS, model=model, train='length = 1 step; freeze = ["base/stack1"]'), "typo").train()


def test_an_application_has_taps(project):
    dataset = ARRAYS.replace("8, 8", "32, 32")
    network = 'MobileNet(alpha=0.25, weights=none, include_top=false, name="base", taps=["conv_pw_1_relu"])'
    text = spec(dataset=dataset, model=f"{network}; GlobalAveragePooling2D()(x[0]); Dense(classes)")
    model = project(text).script.build_model()
    assert model.layers[-2].input.shape == (None, 16, 16, 16) and model.output_shape == (None, 3)
    with pytest.raises(ValueError, match=r"has no layer 'conv_pw1_relu' to tap; it has such as .'conv_pw_1_relu'"):
        project(text.replace("pw_1", "pw1"), "typo").script.build_model()


def test_a_failed_download_is_one_line(project, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # between its tries
    pytest.importorskip("huggingface_hub")
    with pytest.raises(ValueError, match=r"^Could not fetch hf://no/such-model \([^\n]*give a local folder.$"):
        HubFolder("hf://no/such-model", "config.json")


def ids_of(texts, length, source=MINILM):
    field = Text("text", length, tokenizer=source)
    Fields(words=field).learn(examples := Examples("texts", {"words": np.array(texts, object)}))
    return field.as_array(examples.x)


@needs_hub
def test_ids_are_those_of_the_models_own_tokenizer(hub):
    import tokenizers

    own = tokenizers.Tokenizer.from_pretrained(MINILM.removeprefix("hf://"))
    own.padding, own.truncation = None, tokenizers.Truncation(24)
    wanted = [list(own.compile().encode(text).ids) for text in AWKWARD]
    got = [[id for id in row if id] for row in ids_of(AWKWARD, 24).tolist()]
    assert got == wanted and got[0][:3] == [101, 2088, 1010] and got[-1][23] == 102


@needs_hub
def test_minilm_agrees_with_its_onnx_copy(project, hub):
    runtime = pytest.importorskip("onnxruntime")
    top = (
        f'input words = text("text", length=24, tokenizer="{MINILM}"); output y = array("y", shape=(384,), loss="mse")'
    )
    text = named(top, dataset='source = table("t.csv"); batch = 2', model=f'pretrained("{MINILM}", pooling="mean")')
    model, ids = project(text).script.build_model(), ids_of(AWKWARD, 24).astype("int64")
    session = runtime.InferenceSession(
        HubFolder("hf://Xenova/all-MiniLM-L6-v2", "config.json").require(["onnx/model.onnx"])
    )
    mask = (ids > 0).astype("int64")
    [tokens] = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
    wanted = (tokens * mask[..., None]).sum(1) / mask.sum(1, keepdims=True)
    model.save("model.keras")
    gap = max(np.abs(np.asarray(each(ids)) - wanted).max() for each in (model, keras.saving.load_model("model.keras")))
    print(f"RESULT MiniLM's vectors against ONNX: {gap:.1e}")
    assert gap < 2e-5 and model.count_params() == plan(text).graph.total("trainable") == 22_713_216


@needs_hub
@pytest.mark.full
def test_lora_trains_only_its_own_weights_resumes_and_predicts_offline(project, hub):
    pd.DataFrame({"text": ["a fine day", "awful rain"] * 6, "mood": ["good", "bad"] * 6}).to_csv("t.csv", index=False)
    top = f'input words = text("text", length=6, tokenizer="{MINILM}"); output mood = label("mood", classes=2)'
    dataset = 'source = table("t.csv"); validation = split(0.3); batch = 4'
    model = f'pretrained("{MINILM}", pooling="first", lora=2, name="encoder"); Dense(1)'
    phases = {"head": 'length = 1 step; freeze = ["encoder"]', "whole": "length = 2 steps; optimizer = Adam(0.01)"}
    job = project(named(top, dataset=dataset, model=model, train=phases, save="checkpoints = every(2 steps)"))
    seen = {}

    def note(run, logs):
        seen[run.step] = {weight.name for weight in run.model.trainable_weights}, run.model.get_weights()

    job.train_with("--out", "whole", on_steps=note).stop_at(3).train()
    assert seen[1][0] == {"kernel", "bias"} and seen[3][0] - seen[1][0] == {"lora_kernel_a", "lora_kernel_b"}
    assert sum(not np.array_equal(old, new) for old, new in zip(seen[1][1], seen[3][1], strict=True)) == 2 + 6 * 2 * 2
    assert job.json("history") == job.json("history", "whole")
    assert len(job.json("run")["pretrained"][MINILM]["revision"]) == 40
    hub()
    assert job.infer().json("report")["loss"] == pytest.approx(job.json("history")["val_loss"][-1], rel=1e-4)


@needs_hub
def test_an_image_model_scales_raw_pixels_itself(project, hub):
    import keras_hub

    x = save_arrays(count=8, shape=(40, 70, 3))["x_train"]
    dataset = 'source = npz("data.npz"); shape = (40, 70, 3); classes = 3; batch = 4'
    text = spec(
        dataset=dataset,
        model=f'pretrained("{RESNET}", name="base"); Flatten(); Dense(classes)',
        train='length = 1 step; freeze = ["base"]',
    )
    job = project(text).train()
    got = np.asarray(job.model().get_layer("base")(x.astype("float32")))
    scaled = (x / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    np.testing.assert_allclose(got, keras_hub.models.Backbone.from_preset(RESNET)(scaled), atol=1e-3)
    assert got.shape[1:] == plan(text).graph.nodes[0].shapes[0] == (2, 3, 512)
    hub()
    assert len(job.infer_script.load().predict(x)) == 8
