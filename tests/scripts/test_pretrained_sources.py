"""`pretrained` opens the model that is named, as its makers describe it."""

import json
from types import SimpleNamespace

import keras
import numpy as np
import pytest

from tests.scripts.project import ARRAYS, assert_weights, needs_hub, save_arrays
from tests.specs import codes, spec
from tpugen.templates.runtime.io.hub_files import HubFolder
from tpugen.templates.runtime.keras_fixes.private import all_layers
from tpugen.templates.runtime.model.backbones import open_backbone, open_keras_file
from tpugen.templates.runtime.model.origins import origins_in, recalling_origins
from tpugen.templates.runtime.model.patch_positions import cubic_matrix
from tpugen.templates.runtime.model.pretrained import Pretrained


def test_a_run_gives_its_model_and_not_a_shared_network(project):
    save_arrays()
    text = spec(
        "shared encoder {; Flatten(); Dense(4); }",
        dataset=ARRAYS,
        model="encoder(x); Dense(classes)",
        train="length = 1 epoch",
        save='best = lowest("val_loss")',
    )
    job = project(text).train("--replicas", 1)
    keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)]).save(job.run / "another.keras")
    assert (job.run / "encoder.keras").exists()
    assert_weights(open_keras_file(str(job.run)).get_weights(), job.weights())


def test_a_misspelt_metric_is_the_only_error():
    minilm = '"hf://sentence-transformers/all-MiniLM-L6-v2"'
    top = (
        f'input words = text("a", length=8, tokenizer={minilm}); output y = label("y", classes=3, metrics=["acuracy"])'
    )
    model = f'pretrained({minilm}, pooling="mean"); Dense(3)'
    assert codes(spec(top, dataset='source = table("t.csv"); batch = 2', model=model)) == ["E103"]


@pytest.mark.parametrize("kind", ["GatedRepoError", "RepositoryNotFoundError"])
def test_a_gated_or_private_model_says_how_to_log_in(monkeypatch, kind):
    errors = pytest.importorskip("huggingface_hub.errors")

    def refuse(*_, **__):
        raise getattr(errors, kind)("401", response=SimpleNamespace(headers={}, request=None, status_code=401))

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(ValueError, match="hf auth login") as refusal:
        HubFolder("hf://makers/model", "config.json")
    assert ("accept its terms at https://huggingface.co/makers/model" in str(refusal.value)) == ("Gated" in kind)


@needs_hub
@pytest.mark.parametrize(("stored", "wanted"), [(None, 1e-5), ({"layer_norm_epsilon": 1e-6}, 1e-6)])
def test_a_model_has_its_own_epsilon_and_a_stored_run_keeps_the_one_it_had(tmp_path, stored, wanted):
    sizes = dict.fromkeys(["num_hidden_layers", "num_attention_heads", "num_key_value_heads"], 1)
    sizes |= dict.fromkeys(["vocab_size", "hidden_size", "intermediate_size"], 8)
    described = {"model_type": "llama", "rms_norm_eps": 1e-5, "rope_theta": 1e4, "tie_word_embeddings": True}
    (tmp_path / "config.json").write_text(json.dumps(described | sizes))
    network, _ = open_backbone(str(tmp_path), None, None, False, stored)
    assert {layer.epsilon for layer in all_layers(network) if hasattr(layer, "epsilon")} == {wanted}


def test_positions_are_resized_as_pytorch_does():
    """The figures are those of `torch.nn.functional.interpolate(..., mode="bicubic")`."""
    squares = np.arange(7.0) ** 2
    assert cubic_matrix(7, 3) @ squares == pytest.approx([0.351852, 9.0, 29.462963], abs=1e-5)


@needs_hub
def test_dinov2_s_trained_positions_come_back_from_its_file(tmp_path, hub):
    network, facts = open_backbone("hf://facebook/dinov2-small", None, (28, 28, 3), True)
    positions = network.embeddings.interpolated_position_embeddings
    positions.assign(positions - np.random.RandomState(0).rand(*positions.shape).astype("float32"))
    network.save(tmp_path / "trained.keras")
    loaded = keras.models.load_model(tmp_path / "trained.keras")
    assert np.array_equal(loaded.embeddings.interpolated_position_embeddings, positions)
    stored = json.loads(json.dumps(keras.saving.serialize_keras_object(network)))["config"]
    for sides in ((28, 28), (518, 518)):
        as_stored = stored | {"position_embedding_shape": keras.saving.serialize_keras_object(sides)}
        resumed, _ = open_backbone("hf://facebook/dinov2-small", facts["revision"], (28, 28, 3), False, as_stored)
        assert resumed.embeddings.position_embedding_shape == sides


@needs_hub
def test_a_stored_run_keeps_the_gelu_that_it_was_trained_with(tmp_path):
    sizes = dict.fromkeys(["num_hidden_layers", "num_attention_heads", "vocab_size", "intermediate_size"], 1)
    described = {"model_type": "bert", "hidden_act": "gelu", "hidden_size": 4, "max_position_embeddings": 3, **sizes}
    (tmp_path / "config.json").write_text(json.dumps(described))

    def built(origins):
        ids = keras.Input((3,), dtype="int32")
        with recalling_origins({"pretrained": origins}):
            model = keras.Model(ids, Pretrained(str(tmp_path), weights=False)(ids))
        found = {each.activation.__name__ for each in all_layers(model) if hasattr(each, "activation")}
        return origins_in(model), {name for name in found if "gelu" in name}

    origins, names = built({})
    assert names == built(origins)[1] == {"gelu"}
    del origins[str(tmp_path)]["activation"]
    assert built(origins)[1] == {"gelu_approximate"}
