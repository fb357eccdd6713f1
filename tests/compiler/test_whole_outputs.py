"""What `check` knows of tags, pairs, spans, decoded text and boxes, and what it refuses."""

import pytest

import tpugen
from tests.matrix_of_wholes import KINDS, PAIR, WORDS
from tests.specs import plan, spec

BERT = '"hf://google-bert/bert-base-uncased"'
WRITING = f'{WORDS}; output wanted = text("written", length=6, vocabulary=30)'
READING = "Embedding(given.size, 4); state = GRU(4)(x); Embedding(wanted.size, 4)(wanted.previous)"
ENDING = "GRU(4, return_sequences=true)(x, initial_state=state); Dense(wanted.size)"


def text_of(fields, model, dataset="validation = split(0.2)", **sections):
    return spec(fields, dataset=f'source = table("rows.csv"); batch = 8; {dataset}', model=model, **sections)


def errors_of(text):
    return [f"{each.code} {each.message}" for each in tpugen.check(text=text).diagnostics if each.severity == "error"]


@pytest.mark.parametrize(
    "layers",
    [
        "MultiHeadAttention(1, 4)(x, x)",
        "Bidirectional(GRU(2, return_sequences=true))",
        "GRU(4, return_sequences=true, go_backwards=true)",
        'Conv1D(4, 3, padding="same")',
        "GRU(4); RepeatVector(6)",
        "all, last = GRU(4, return_sequences=true, return_state=true)(x); GRU(4, return_sequences=true)(all, initial_state=last)",
        "Permute((2, 1)); Dense(6); Permute((2, 1))",
        "LayerNormalization(axis=1)",
        "x = x + ops.mean(x, axis=1, keepdims=true)",
        "x = x + ops.max(x, axis=-2, keepdims=true)",
        "x = ops.flip(x, 1)",
        "GlobalMaxPooling1D(); RepeatVector(6)",
        "both()",
    ],
)
def test_a_decoder_that_sees_its_target_is_refused(layers):
    fields = WRITING + "; shared both {; Bidirectional(GRU(2, return_sequences=true)); }" * ("both" in layers)
    assert not errors_of(text_of(WRITING, f'{READING}; Conv1D(4, 3, padding="causal"); {ENDING}'))
    [error] = set(errors_of(text_of(fields, f"{READING}; {layers}; {ENDING}")))
    assert "lets a token see the one that it must predict" in error


@pytest.mark.parametrize(
    ("kind", "old", "new", "said"),
    [
        ("previous", 'text("written"', 'text("words"', "is also in the input"),
        ("previous", 'metrics=["chrf"]', 'loss="ctc"', "would see the target in `wanted.previous`"),
        ("previous", "wanted.previous", "given.previous", "`given` has no `previous`"),
        ("previous", 'text("written"', 'text(["a", "b"]', "an output text is one column"),
        ("ctc", "Reshape((16, 48))", "Reshape((4, 192))", "4 frames can't spell the 6 tokens"),
        ("ctc", "Dense(wanted.size)", 'Dense(wanted.size, activation="softmax")', "takes raw scores"),
        ("ctc", '["cer"]', '["accuracy"]', '"accuracy" does not suit'),
        ("tags", '"B-x"', '"noun"', '"entity_f1" does not suit'),
        ("tags", WORDS, PAIR, "not of a pair"),
        ("tags", "of=given", "of=other", "there is no `text` input named `other`"),
        ("tags", "split(0.2)", "folds(3)", "can't be averaged over folds"),
        ("span", "Dense(2)", "Dense(3)", "the model gives (12, 3), but `wanted` needs (12, 2)"),
        ("span", "metrics=", 'loss="mse", metrics=', "does not suit `wanted`, which is a span"),
        ("boxes", "detector(wanted, width=4)([x, MaxPooling2D()(x)])", "Dense(5)", "needs (any, any, 6)"),
        ("boxes", "[x, MaxPooling2D()(x)]", "Flatten()(x)", "`detector` needs maps"),
        ("boxes", "Conv2D(4", "RandomFlip(); Conv2D(4", "would move the photo, but not `wanted`"),
        ("boxes", "model {", "augment {; mixup(); }; model {", "can't mix"),
        ("boxes", "model {", "augment {; rand_augment(); }; model {", "would move the image, but not `wanted`"),
        ("boxes", "model {", 'augment {; pad(2, mode="reflect"); random_crop(16, 16); }; model {', "have no box"),
        ("boxes", "model {", 'save {; best = highest("map50"); }; model {', '"map50" is never logged'),
    ],
)
def test_mistakes(kind, old, new, said):
    text = text_of(*KINDS[kind][:2])
    assert old in text and not errors_of(text)
    assert any(said in error for error in errors_of(text.replace(old, new.replace("; ", "\n"))))


def test_pretrained_gets_segments_only_where_it_can():
    fields = f'input pair = text(["a", "b"], length=9, tokenizer={BERT}); output y = label("y", classes=3)'
    layer = f'pretrained({BERT}, pooling="first")'
    assert [field.name for field in plan(text_of(fields, f"{layer}; Dense(3)")).fed_inputs] == ["pair", "pair_segments"]
    [error] = errors_of(text_of(f"{fields}; shared body {{; {layer}; }}", "body(); Dense(3)"))
    assert "would not get the pair's segments" in error


def test_a_part_gives_way_to_a_name_of_the_user_s():
    model = f"{READING}; wanted_previous = x; x = wanted_previous; {ENDING}"
    assert plan(text_of(WRITING, model)).inputs[1].name == "wanted_previous_"
