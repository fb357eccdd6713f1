"""Naming an application changes nothing but its name."""

from unittest import mock

import keras
import pytest

from tests.specs import spec
from tpugen.catalog import signatures

QUICK = ("EfficientNetB0", "EfficientNetV2B0", "MobileNetV3Small")


class Asked(Exception):
    pass


def ask(*arguments, **options):
    raise Asked(arguments, options)


def file_asked_for(build):
    with (
        mock.patch("keras.src.utils.file_utils.get_file", ask),
        keras.StatelessScope(initialize_variables=False),
        pytest.raises(Asked) as asked,
    ):
        build()
    keras.backend.clear_session()  # or a later scope would fill all these weights, and keep them
    return asked.value.args


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[] if name in QUICK else pytest.mark.full) for name in signatures.names("application")],
)
def test_it_asks_for_the_same_weights_file(project, name):
    side = {"NASNetLarge": 331}.get(name, 224)
    dataset = f'source = image_folder("photos"); shape = ({side}, {side}, 3); classes = 2; batch = 1'
    wanted = file_asked_for(lambda: getattr(keras.applications, name)(include_top=False, input_shape=(side, side, 3)))
    for naming in ("", ', name="backbone"'):
        model = f'preprocess_input("{name}"); {name}(include_top=false, pooling="avg"{naming}); Dense(classes)'
        train = 'length = 1 epoch; batch_norm = "frozen"'
        assert file_asked_for(project(spec(dataset=dataset, model=model, train=train)).script.build_model) == wanted
