"""Text: its tokens, its padding, and the token after it."""

import json
import unicodedata
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest

from tests.scripts.listings import named
from tests.scripts.project import assert_weights, first_batches, needs_exports, tf
from tpugen.templates.runtime.examples.examples import Examples
from tpugen.templates.runtime.fields.collection import Fields
from tpugen.templates.runtime.fields.text import Text
from tpugen.templates.runtime.sources.text_file import TextFileRows, read_text

pytestmark = pytest.mark.both_backends
TABLE = 'source = table("texts.csv"); validation = split(0.25, by="order"); batch = 10'
MOOD = 'output mood = label("mood", classes=["bad", "good"], metrics=["accuracy"])'


def learned(texts, **options):
    field = Text("text", 12, **{"vocabulary": 200} | options)
    Fields(words=field).learn(Examples("texts", {"words": np.array(texts, object)}))
    return lambda *new: [[id for id in row if id] for row in field.as_array(np.array(new, object)).tolist()]


def reviews(count=80):
    random = np.random.RandomState(0)
    moods = random.choice(["bad", "good"], count)
    filler = [" ".join(random.choice(["the", "film", "was", "so", "very"], random.randint(0, 6))) for _ in moods]
    frame = pd.DataFrame(
        {"text": [f"{words} {mood}!" for words, mood in zip(filler, moods, strict=True)], "mood": moods}
    )
    frame.to_csv("texts.csv", index=False)
    return frame


def test_words_of_any_script_and_case():
    texts = ["Größe ÉTÉ", "ΟΔΟΣ привет", "हिन्दी भाषा", "東京に行く", "مرحبا 👍"]
    ids = learned(texts)
    assert [len(row) for row in ids(*texts)] == [2, 2, 2, 5, 2] and 1 not in np.concatenate(ids(*texts))
    assert ids("größe été", "ПРИВЕТ", "京東") == [ids(texts[0])[0], ids(texts[1])[0][1:], ids(texts[3])[0][1::-1]]
    assert ids(unicodedata.normalize("NFD", "été")) == ids("été") and ids("never [NO TEXT]", "") == [[1] * 5, []]


def test_the_commonest_words_get_the_ids():
    assert learned(["b a b", "c b a"], vocabulary=4)("a b c") == [[3, 2, 1]]


def test_characters_keep_their_case_and_subwords_spell_new_words():
    assert learned(["a\nA"], by="character")("A\naB") == [[3, 2, 4, 1]]
    texts = ["walking talking walked talked jumping"] * 20
    [jumped] = learned(texts, by="subword", vocabulary=40)("Jumped")
    assert min(jumped) > 1 and [jumped] == learned(texts, by="subword", vocabulary=40)("jumped")


def test_spaces_and_letter_case_do_not_change_the_tokens():
    texts = ["card café ΟΔΟΣ İSTANBUL", "a b\nc"] * 20
    ids = learned(texts, by="subword", vocabulary=60)
    assert ids(" card\tcafé\r\n", "card\n\ncafé", "  ") == [*ids("card café") * 2, []]
    for by in ("word", "subword"):
        ids = learned(texts, by=by, vocabulary=60)
        assert ids("οδος istanbul") == ids("ΟΔΟΣ İSTANBUL") and 1 not in ids("οδος istanbul")[0]
    assert learned(texts, by="character")(" b\r\nc\n") == learned(texts, by="character")("b\nc")


def test_the_stored_tokenizer_cuts_as_the_model_does():
    Fields(words=(field := Text("text", 3, 9))).learn(Examples("texts", {"words": np.array(["a b c d"], object)}))
    assert json.loads(field.files()["words.tokenizer.json"])["truncation"]["max_length"] == 3


def test_a_whole_model_of_another_length_is_refused(project):
    reviews()
    model = "Embedding(words.size, 4); GlobalAveragePooling1D(); Dense(2)"
    short, long = (
        project(
            named(f'input words = text("text", length={length}, vocabulary=9); {MOOD}', dataset=TABLE, model=model),
            f"n{length}",
        )
        for length in (5, 7)
    )
    short.script.build_model().save("short.keras")
    with pytest.raises(SystemExit, match=r"short.keras does not take this spec's inputs"):
        long.infer("--weights", "short.keras")


@pytest.mark.parametrize(
    "layers",
    [
        "GlobalAveragePooling1D()",
        "x = 1 + ops.tanh(x[:, 1:, :3]) * 2; GlobalAveragePooling1D()",
        "GlobalMaxPooling1D()",
        'Conv1D(4, 3, padding="same"); MaxPooling1D(); Conv1D(4, 2); GlobalAveragePooling1D()',
        "Bidirectional(LSTM(3, return_sequences=true)); GRU(3)",
        "Add()([x, MultiHeadAttention(2, 3)(x, x)]); LayerNormalization(); GlobalMaxPooling1D()",
        "Attention()([x, x]); GlobalAveragePooling1D()(x, mask=words.mask)",
    ],
)
def test_more_padding_changes_nothing(project, layers):
    models = []
    for length in (12, 20):
        top = f'input words = text("text", length={length}, vocabulary=9); {MOOD}'
        job = project(named(top, dataset=TABLE, model=f"Embedding(words.size, 4); {layers}; Dense(2)"), f"n{length}")
        models.append(job.script.build_model())
    random = np.random.RandomState(0)
    weights = [random.normal(size=weight.shape) for weight in models[0].get_weights()]
    ids = random.randint(1, 9, (4, 20)) * (np.arange(20) < np.c_[[0, 1, 4, 7]])
    for model in models:
        model.set_weights(weights)
    short, long = (np.asarray(model(ids[:, : model.input_shape[1]])) for model in models)
    assert np.isfinite(short).all() and np.abs(short - long).max() < 1e-5


@pytest.mark.full_on_jax
def test_a_classifier_resumes_says_what_it_cut_and_keeps_its_tokenizer(project, capsys):
    frame = reviews()
    top = f'input words = text("text", length=5, vocabulary=12); {MOOD}'
    model = "Embedding(words.size, 4); Dropout(0.1); GlobalMaxPooling1D(); Dense(1)"
    train = 'loop = "custom"; length = 6 epochs; optimizer = Adam(0.1)'
    job = project(named(top, dataset=TABLE, model=model, train=train, save="checkpoints = every(4 steps)"))
    job.train("--out", "whole", "--device", "cpu", "--replicas", 2)
    cut = (frame.text[:60].str.split().str.len() + 1 > 5).sum()
    assert f"{cut} of 60 texts of 'words' were cut to 5 tokens" in capsys.readouterr().out
    job.stop_at(14, "--device", "cpu", "--replicas", 2).train("--device", "cpu", "--replicas", 2)
    assert_weights(job.weights(), job.weights("whole"))
    Path("texts.csv").unlink()
    Path("new").mkdir()
    Path("new/a.txt").write_text("so GOOD", encoding="utf-16"), Path("new/b.txt").write_bytes(
        b"\xef\xbb\xbfbad\r\nfilm"
    )
    trained = job.infer_script.load()
    assert list(trained.predict(["so GOOD", "bad film"]).mood) == list(trained.predict("new").mood) == ["good", "bad"]
    assert "good" in json.loads((job.run / "words.tokenizer.json").read_text())["model"]["vocab"]


def test_the_next_token_of_a_tables_texts_leaves_out_padding(project):
    reviews()
    top = 'input words = text("text", length=8, vocabulary=12); output next = next_token(words, metrics=["perplexity"])'
    dataset = TABLE.replace("10", "20")
    job = project(named(top, dataset=dataset, model="Embedding(words.size, 4); Dense(next.size)")).train().infer()
    _, validation = job.data()
    ids = job.fields.input.as_array(validation.x)
    logits = np.asarray(job.model()(ids))[:, :-1][ids[:, 1:] > 0]
    wanted = float(keras.losses.SparseCategoricalCrossentropy(from_logits=True)(ids[:, 1:][ids[:, 1:] > 0], logits))
    assert job.json("report")["loss"] == pytest.approx(wanted, rel=1e-5)
    assert job.json("report")["perplexity"] == pytest.approx(np.exp(wanted), rel=1e-5)


def test_a_text_file_is_cut_into_pieces_and_a_prompt_goes_on(project, capsys):
    Path("book.txt").write_bytes(b"One two, three.\r\n" * 90 + b"Four?\r\n" * 20)
    top = 'input letters = text("text", length=16, vocabulary=20, by="character"); output next = next_token(letters)'
    dataset = 'source = text_file("book.txt"); validation = split(0.1); batch = 8; shuffle = false'
    model = 'Embedding(letters.size, 8); Conv1D(24, 3, padding="causal", activation="relu"); Dense(next.size)'
    job = project(named(top, dataset=dataset, model=model, train="length = 8 epochs; optimizer = Adam(0.03)"))
    [(x, y)] = first_batches(job.batches())
    decode = job.fields.input.tokenizer().decode
    assert decode(x.ravel().tolist()) == "One two, three.\n" * 8 and (x.ravel()[1:] == y.ravel()[:-1]).all()
    assert "?" not in job.fields.learned["fields"]["letters"]["tokenizer"]
    job.train()
    capsys.readouterr()
    job.infer("--prompt", "One t", "--length", 30, "--temperature", 0)
    assert capsys.readouterr().out.endswith("\n" + "One two, three.\n" * 2 + "One\n")


def test_a_text_files_stretches_lose_nothing(tmp_path):
    (path := tmp_path / "a.txt").write_text(" a  b\n" * 300 + "字" * 900 + " ", encoding="utf-8")
    assert "".join(TextFileRows(str(path)).columns["text"]) == read_text(str(path))
    path.write_bytes("café".encode("cp1252"))
    with pytest.raises(ValueError, match="save it as UTF-8"):
        read_text(str(path))


@needs_exports
def test_an_export_takes_ids(project):
    reviews()
    top = f'input words = text("text", length=8, vocabulary=12); {MOOD}'
    model = "Embedding(words.size, 4); GlobalAveragePooling1D(); Dense(2)"
    job = project(named(top, dataset=TABLE, model=model, save='export = ["saved_model", "tflite"]')).train()
    [port] = job.json("export")["inputs"]
    assert port["dtype"] == "int32" and "words.tokenizer.json" in port["about"]
    saved = tf.saved_model.load(job.run / "saved_model")
    got = saved.serve(text=np.zeros((1, 8), "int32"))
    assert np.sum(got["mood_probabilities"]) == pytest.approx(1)
