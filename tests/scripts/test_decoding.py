"""Text as an output: the search, the decoder's stages, CTC, and the figures."""

import collections
import itertools
from pathlib import Path

import jiwer
import numpy as np
import pandas as pd
import pytest
import sacrebleu

from tests.scripts.shard_files import write_shard
from tests.scripts.tiny_language import write_tokenizer
from tests.specs import spec
from tpugen.templates.runtime.decoding.search import beam_search, best_path, prefix_search

NAMES = {"one": "Un", "two": "l'autre", "three": "trois,", "four": "Quatre-vingts !"}
SCORES = 'metrics=["exact_match", "chrf", "bleu", "cer", "wer"]'
ATTENDING = (
    "Embedding(given.size, 32); read = position_embedding()(x); Embedding(said.size, 32, mask_zero=true)(said.previous)"
    "; position_embedding(); x = x + MultiHeadAttention(2, 16)(x, x, use_causal_mask=true)"
    "; x = x + MultiHeadAttention(2, 16)(x, read); LayerNormalization(); Dense(said.size)"
)
RECURRENT = (
    "Embedding(given.size, 32); state = GRU(48)(x); Embedding(said.size, 32)(said.previous)"
    '; GRU(48, return_sequences=true)(x, initial_state=state); Dense(said.size, activation="softmax")'
)


def shares(dice, *shape):
    return np.log(dice.dirichlet(np.full(shape[-1], 0.7), shape[:-1]))


def ranked(logs, count):
    ids = np.argsort(-logs, -1)[..., :count]
    return [np.take_along_axis(logs, ids, -1), ids]


@pytest.mark.parametrize("seed", range(4))
def test_one_beam_is_greedy_and_a_wide_one_finds_the_best_text(seed):
    """Each token's chances depend on the example, its position and the two tokens before it."""
    table = shares(np.random.RandomState(seed), 20, 4, 4, 4, 4) + np.log([0.3, 1, 1, 1])

    def logs_after(row, tokens):
        return table[row, len(tokens), *[0, 0, *tokens][-2:]]

    def search(beams):
        def next_tokens(rows, tokens, at):
            return ranked(np.array([logs_after(row, own[:at]) for row, own in zip(rows, tokens, strict=True)]), beams)

        return beam_search(next_tokens, 20, 4, beams)

    texts = [list(own) for count in range(5) for own in itertools.product((1, 2, 3), repeat=count)]
    for row, (greedy, wide) in enumerate(zip(search(1), search(100), strict=True)):
        stepwise = []
        while len(stepwise) < 4 and (token := logs_after(row, stepwise).argmax()):
            stepwise.append(token)
        scores = [sum(logs_after(row, own[:at])[id] for at, id in enumerate([*own, 0][:4])) for own in texts]
        assert greedy[0] == stepwise and wide == (texts[np.argmax(scores)], pytest.approx(max(scores)))
    assert search(1) != search(100)


def test_ctc_s_beams_find_the_text_whose_paths_are_likeliest_together():
    differ = 0
    for logs in shares(np.random.RandomState(0), 12, 5, 3):
        totals = collections.Counter()
        for path in itertools.product(range(3), repeat=5):
            totals[tuple(id for id, _ in itertools.groupby(path) if id)] += np.exp(logs[range(5), path].sum())
        [(text, chance)], (greedy, log) = totals.most_common(1), best_path(*ranked(logs, 3))
        assert np.exp(log) == pytest.approx(totals[tuple(greedy)])
        assert prefix_search(*ranked(logs, 3), 100) == (list(text), pytest.approx(np.log(chance)))
        assert greedy == [id for id, _ in itertools.groupby(logs.argmax(1)) if id]
        differ += greedy != list(text)
    assert differ


def write_phrases():
    phrases = [own for count in (1, 2, 3) for own in itertools.product(NAMES, repeat=count)]
    rows = [{"english": " ".join(own), "french": " ".join(map(NAMES.get, own))} for own in phrases]
    write_shard("rows.jsonl", rows), write_shard("held.jsonl", rows[::3])
    return pd.DataFrame(rows[::3])


def translating(model, output="length=13, vocabulary=24", epochs=1, **sections):
    fields = f'input given = text("english", length=3, vocabulary=6); output said = text("french", {output})'
    dataset = 'source = table("rows.jsonl"); test = table("held.jsonl"); batch = 12'
    train = f"length = {epochs} epochs; optimizer = Adam(0.01); schedule = cosine()"
    return spec(fields, dataset=dataset, model=model, train=train, **sections)


def ids_of(run, name, texts, length):
    """By the stored vocabulary alone."""
    vocabulary = pd.read_json(run / f"{name}.tokenizer.json", typ="series")["model"]["vocab"]
    return (
        np.array([([vocabulary[word] for word in text.split()] + [0] * length)[:length] for text in texts]),
        vocabulary,
    )


@pytest.mark.both_backends
@pytest.mark.parametrize("model", [ATTENDING, RECURRENT], ids=["attending", "recurrent"])
@pytest.mark.ci_takes(1)
def test_decoding_is_that_of_a_plain_loop_and_its_figures_are_the_libraries(project, model):
    held = write_phrases()
    job = project(
        translating(
            model,
            f"length=13, vocabulary=24, {SCORES}",
            epochs := 25 if model == ATTENDING else 50,
        )
    ).train()
    job.infer("--output", "out.jsonl")
    found = pd.read_json("out.jsonl", lines=True).said.tolist()
    given, _ = ids_of(job.run, "given", held.english, 3)
    pieces = {id: piece for piece, id in ids_of(job.run, "said", [], 1)[1].items()}
    plain, tokens = job.model(), np.zeros((len(held), 14), "int32")
    tokens[:, 0] = 1
    for at in range(13):
        scores = plain.predict_on_batch({"given": given, "said_previous": tokens[:, :13]})[:, at]
        tokens[:, at + 1] = np.where(tokens[:, at] > 0, scores.argmax(-1), 0)
    assert found == ["".join(pieces[id] for id in own[1:] if id).strip() for own in tokens]
    report, wanted = job.json("report"), held.french.tolist()
    assert 0.5 < report["exact_match"] == np.mean(held.french == found)
    assert (report["cer"], report["wer"]) == (jiwer.cer(wanted, found), jiwer.wer(wanted, found))
    assert report["chrf"] == sacrebleu.corpus_chrf(found, [wanted]).score
    assert report["bleu"] == sacrebleu.corpus_bleu(found, [wanted]).score
    columns = 'columns = {"said": "value", "chance": "probability"}'
    chances = []
    for beams in (1, 8):
        again = project(
            translating(model, f"length=13, vocabulary=24, {SCORES}", epochs, infer=f"beams = {beams}; {columns}")
        )
        chances.append(again.infer_script.load().predict(held[["english"]]).chance)
    assert (chances[1] >= chances[0] - 1e-6).all()


@pytest.mark.parametrize("leak", ["x[:, ::-1]", 'x + Dense(32, kernel_initializer="zeros")(x[:, ::-1])'])
def test_a_model_that_looks_ahead_in_a_way_that_check_can_t_see_is_stopped(project, leak):
    write_phrases()
    model = RECURRENT.replace("(said.previous)", f"(said.previous); x = {leak}")
    with pytest.raises(SystemExit, match=r"sees later ones of `said.previous`"):
        project(translating(model)).train()
    assert not Path("runs").exists()


@pytest.mark.both_backends
@pytest.mark.full_on_jax
def test_ctc_reads_repeats_and_names_a_text_that_its_frames_can_t_spell(project):
    dice, rows = np.random.RandomState(0), []
    for _ in range(120):
        digits = dice.randint(3, size=dice.randint(1, 5))
        frames = np.zeros((9, 3))
        frames[2 * np.arange(len(digits)) + dice.randint(2), digits] = 1
        rows.append({"frames": frames.tolist(), "digits": "".join(map(str, digits))})
    write_shard("rows.jsonl", rows)
    fields = 'input given = array("frames", shape=(9, 3)); output said = text("digits", length=4, vocabulary=5, by="character", loss="ctc")'
    sections = {"dataset": 'source = table("rows.jsonl"); validation = split(0.2); batch = 16'}
    sections["train"] = "length = 15 epochs; optimizer = Adam(0.1)"
    job = (
        project(spec(fields, model="Dense(said.size)", infer="beams = 3", **sections))
        .train()
        .infer("--output", "out.csv")
    )
    found = pd.read_csv("out.csv", dtype={"said": str})
    assert found.said.tolist() == [rows[id]["digits"] for id in found.id] and job.json("report")["cer"] == 0
    with pytest.raises(SystemExit, match=r"row \d+: 'digits' needs 6 frames"):
        project(spec(fields, model="Cropping1D(2); Dense(said.size)", **sections), "short").train()


def test_a_given_tokenizer_s_text_comes_back_though_its_id_0_is_a_letter(project):
    write_phrases(), write_tokenizer("bytes")
    described = pd.read_json("bytes/tokenizer.json", typ="series")
    described["added_tokens"][0]["special"], described["post_processor"] = False, None
    described.to_json("bytes/tokenizer.json")
    job = project(translating(RECURRENT, 'length=20, tokenizer="bytes", vocabulary=260'))
    job.data()
    output, texts = job.fields.output, np.array(["a <|start|> é"], object)
    [row] = output.as_array(texts)
    assert row.tolist().count(0) == 1 and output.as_predictions([(row[row > 0], 0)])[0, 0] == texts[0]
