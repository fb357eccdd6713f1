"""`input`, `output`, `return` and `NAME.size`."""

import pytest

import tpugen
from tests.specs import plan, spec
from tpugen.lsp.completion import suggestions

FIELDS = """input facts = numbers(["area", "rooms"])
input city = category("city", size=20)
output price = number("price", metrics=["mae"])
output sold = label("sold", classes=["no", "yes"], weight=0.3)"""
RETURN = 'return {"price": Dense(1)(x), "sold": Dense(1)(x)}'
WHOLE = spec(
    FIELDS,
    dataset='source = table("t.csv"); validation = split(0.2); batch = 8',
    model=f"Concatenate()([facts, Embedding(city.size, 4)(city)]); Dense(6); {RETURN}",
)
PHOTO = 'input photo = image("file", shape=(8, 8, 3))'


def edited(*pairs):
    text = WHOLE
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new.replace("; ", "\n"), 1)
    return text


def with_photo(*pairs):
    return edited("input city", f"{PHOTO}; input city", "[facts,", "[facts, Flatten()(photo),", *pairs)


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        (edited("[facts, ", "["), "E310", "the input `facts` never reaches an output"),
        (edited(', "sold": Dense(1)(x)', ""), "E310", "does not return the output `sold`"),
        (edited('"sold": D', '"sould": D'), "E310", 'there is no output "sould"'),
        (edited(RETURN, "Dense(1)"), "E310", "does not return them by name"),
        (edited('"price": Dense(1)', '"price": Dense(2)'), "E206", "gives (2,), but `price` needs (1,)"),
        (edited('"price": Dense(1)', '"price": Dense(1, activation="relu")'), "E206", "standardized"),
        (edited('"sold": Dense(1)(x)', '"sold": Dense(1)'), "E201", "not applied"),
        (edited('"sold": Dense(1)(x)', '"sold": 3'), "E201", "must be a tensor"),
        (edited("Embedding(city.size, 4)", "Dense(4)"), "E207", "would take the ids of `city` for amounts"),
        (edited("Embedding(city.size, 4)", "Flatten()"), "E207", "`Concatenate(...)` would take the ids"),
        (edited("city.size", "19"), "E207", "room for 19 ids, but `city` has 20"),
        (edited("city.size", "town.size"), "E100", "unknown input or output `town`"),
        (edited("city.size", "city.count"), "E310", "`city` has no `count`"),
        (edited("size=20", "size=city.size"), "E109", "its own size"),
        (edited("Dense(6)", "layers.Dense(6)"), "E001", "`.` is only for"),
        (edited("Concatenate", "Dense(3); Concatenate"), "E201", "`x` starts with no value"),
        (edited(RETURN, f"{RETURN}; {RETURN}"), "E111", "only the last line"),
        (edited("Dense(6)", 'Dense(6, name="city")'), "E203", 'named "city"'),
        (edited('"rooms"', '"Price"'), "E310", 'the target "price" is also in the input `facts`'),
        (edited('"rooms"', '"AREA"'), "E310", "listed twice"),
        (edited('["area", "rooms"]', '"pixel*"'), "E310", "needs the number of its columns"),
        (edited('numbers(["area", "rooms"])', 'number("area")'), "E310", "is not an input"),
        (edited('numbers(["area", "rooms"])', 'date("d", format="%d/%M/%Y")'), "E310", "`%M` the minute"),
        (edited('numbers(["area", "rooms"])', 'date("d", format="dd.mm.yyyy")'), "E310", "not a date's format"),
        (edited("input facts =", "input facts"), "E001", "expected `=`"),
        (edited('metrics=["mae"]', 'metrics=["auc"]'), "E305", "does not suit `price`, which is a number"),
        (edited('metrics=["mae"]', "loss=Poisson()"), "E304", "sees standardized"),
        (edited("2 epochs", '2 epochs; metrics = ["mae"]'), "E303", "several outputs"),
        (edited("2 epochs", '2 epochs; early_stopping = patience(1 step, "val_mae")'), "E306", "never logged"),
        (edited("batch = 8", "batch = 8; classes = 2"), "E310", "there is no `classes`"),
        (edited("dataset", 'task = "binary"; dataset'), "E310", "has no `task`"),
        (edited("table(", "image_folder("), "E310", "picks its own columns"),
        (edited('"t.csv"', '"t.csv", columns=["area", "rooms", "price", "sold"]'), "E310", 'no column "city"'),
        (edited("train", 'infer {; columns = {"p": "value"}; }; train'), "E303", "of which output"),
        (edited("train", "augment {; gaussian_noise(0.1); }; train"), "E310", "unclear which input"),
        (edited("train", "augment city {; gaussian_noise(0.1); }; train"), "E303", "whole numbers"),
        (with_photo("train", "augment {; mixup(); }; train"), "E303", "only one of the inputs"),
        (with_photo("train", "augment { random_flip() }; augment photo { cutout(2) }; train"), "E301", "two `augment`"),
        (spec(dataset='source = table("t.csv"); batch = 8'), "E310", "the spec names none"),
    ],
)
def test_a_mistake_gets_one_message(text, code, words):
    [found] = [each for each in tpugen.check(text=text).diagnostics if each.severity == "error"]
    assert found.code == code and words in found.message


def test_a_name_wins_over_a_word_and_a_field_hides_none():
    top = 'let wide = 2 * date.size; input date = date("d"); output class = label("c", classes=3)'
    text = spec(
        top, dataset='source = table("t.csv"); batch = 8', model='return {"class": Dense(classes)(Dense(wide)(date))}'
    )
    assert [node.shapes for node in plan(text).graph.nodes] == [((10,),), ((3,),)]
    script = tpugen.build(text=text, runtime="copy")["train.py"]
    assert script.index("SIZES = ") < script.index("wide = ") and '"class": Label(' in script
    assert plan(spec("let table = 4; block image() { Dense(table) }", model="Flatten(); image(); Dense(classes)"))


def test_a_spec_can_turn_off_a_field_of_its_base():
    child = 'extends "base.tpuspec"\ninput city = none\noutput sold = none\nmodel {\nDense(1)\n}\n'
    found = tpugen.check(text=child, read=lambda _: WHOLE.encode())
    assert not found.diagnostics and [field.name for field in found.plan.fields] == ["facts", "price"]


def test_an_outputs_name_says_nothing_of_a_metrics_direction():
    text = WHOLE.replace("price", "accidents").replace(
        "2 epochs", '9 epochs\nearly_stopping = patience(2 epochs, "val_accidents_mae")'
    )
    assert plan(text).phases[0].early_stopping.monitor.goal == "lowest"


def test_formatting():
    assert tpugen.format_spec('input  a=date( "d" )\nmodel{return{"y":Dense(a . size)(a)}}') == (
        'input a = date("d")\n\nmodel {\n  return {"y": Dense(a.size)(a)}\n}\n'
    )


def test_explain_names_inputs_and_outputs(cli, tmp_path):
    (tmp_path / "a.tpuspec").write_text(WHOLE)
    text = cli("explain", "a.tpuspec")
    assert "output_dim=4) <- city" in text and "<- 3 -> sold" in text and "input city.size = 20" in text
    assert "i2 --> n1" in cli("explain", "a.tpuspec", "--output-format", "mermaid")
    assert tpugen.explain(text=WHOLE)["parameters"]["total"] == 20 * 4 + (6 * 6 + 6) + 2 * 7


@pytest.mark.parametrize(
    ("edit", "what", "blocked_by"),
    [
        (('"rooms"]', '"rooms"], scale="quantile"'), "input facts.scale", ["preprocessing"]),
        (("0.3", "0.5"), "output sold.weight", ["loss"]),
        (("batch = 8", 'batch = 8; weights = "w"'), "dataset.weights", ["loss"]),
        (('"mae"', '"r2"'), "train.metrics", []),
        (('"sold": Dense(1)(x)', '"sold": Dense(1)(facts)'), "the input of layer 5", ["model"]),
        (('"rooms"]', '"rooms"], missing="median"'), None, []),
    ],
)
def test_diff(edit, what, blocked_by):
    found = tpugen.diff(plan(WHOLE), plan(edited(*edit)))
    assert [each["what"] for each in found["changes"]][:1] == [what] * bool(what)
    assert found["resume_blocked_by"] == blocked_by


@pytest.mark.parametrize(
    ("typed", "offered", "not_offered"),
    [
        ("input a = ", "category", "label"),
        ("output a = ", "label", "category"),
        ('input a = numbers("b", scale="', "quantile", "median"),
        ("model {\n Embedding(city.", "size", "units"),
        ('model {\n return {"price": Dense(1)(', "facts", "repeat"),
    ],
)
def test_completion(typed, offered, not_offered):
    labels = [each.label for each in suggestions(typed, WHOLE)]
    assert offered in labels and not_offered not in labels
