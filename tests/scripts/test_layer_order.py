"""An edit that changes Keras's order of layers does not swap their weights."""

import numpy as np
import pytest

from tests.specs import spec
from tpugen.templates.runtime.runs.weights_metadata import add_weights_metadata
from tpugen.templates.runtime.training.resuming import load_weights_or_checkpoint as load_weights

pytestmark = pytest.mark.both_backends
FIRST, SECOND = 'a = Dense(4, activation="relu")(x)', "b = Dense(4)(x)"
DROPOUT, DIGITS = "b = Dropout(0.1)(b)", np.random.RandomState(0).rand(5, 8, 8).astype("float32")


def model_of(project, lines, form):
    body = "; ".join(["Flatten()", *lines, "Concatenate()([a, b])", "Dense(classes)"])
    if form == "shared":
        return project(spec(f"shared body {{; {body}; }}", model="body()")).script.build_model()
    return project(spec(model=body, style=form)).script.build_model()


def saved(model, name, is_ours=True):
    model(DIGITS)
    (model.save if name.endswith(".keras") else model.save_weights)(name)
    if is_ours:
        add_weights_metadata(name, {})
    return np.asarray(model(DIGITS))


@pytest.mark.parametrize(
    ("second", "form", "file"),
    [
        (SECOND, "", "old.weights.h5"),
        (SECOND, "", "old.keras"),
        (SECOND, "shared", "old.weights.h5"),
        (SECOND, "subclass", "old.weights.h5"),
        ('b = Dense(4, name="side")(x)', "", "old.weights.h5"),
        ("b = Dense(7)(x)", "", "old.weights.h5"),
    ],
)
def test_dropout_in_one_branch_changes_no_prediction(project, capsys, second, form, file):
    wanted = saved(model_of(project, [FIRST, second], form), file)
    load_weights(edited := model_of(project, [FIRST, second, DROPOUT], form), file)
    assert np.array_equal(edited(DIGITS), wanted) and "Warning" not in capsys.readouterr().out


def test_the_same_graph_written_in_another_order_is_loaded_by_position(project, capsys):
    wanted = saved(model_of(project, [FIRST, SECOND], ""), "old.weights.h5")
    load_weights(edited := model_of(project, [SECOND, FIRST], ""), "old.weights.h5")
    assert np.array_equal(edited(DIGITS), wanted) and "loaded by position" in capsys.readouterr().out


def test_a_file_from_elsewhere_gets_a_warning_only_where_the_orders_differ(project, capsys):
    saved(model_of(project, [FIRST, SECOND], ""), "old.keras", is_ours=False)
    load_weights(model_of(project, [FIRST, SECOND], ""), "old.keras")
    assert not capsys.readouterr().out
    load_weights(model_of(project, [FIRST, SECOND, DROPOUT], ""), "old.keras")
    assert "check that none are swapped" in capsys.readouterr().out


def test_two_shared_networks_keep_their_own_weights(project):
    def model_with(*more):
        top = "shared one {; Dense(4); }; shared two {; Dense(4); }"
        lines = ["Flatten()", "a = one(x)", "b = two(x)", *more, "Concatenate()([a, b])", "Dense(classes)"]
        return project(spec(top, model="; ".join(lines))).script.build_model()

    wanted = saved(model_with(), "old.weights.h5")
    load_weights(edited := model_with(DROPOUT), "old.weights.h5")
    assert np.array_equal(edited(DIGITS), wanted)
