"""Trains the first release's examples and the matrix with a commit's tpugen and with this one, and compares the bits.

python -m tests.compare_release COMMIT FOLDER [BACKEND ...]

Results stay in FOLDER. A spec that has one there is not run again. The default is TensorFlow alone, as the first
release drew its JAX batches in another order.
"""

import importlib.util
import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
SHORT = "train { length = 2 epochs }"
UNTRAINED_EFFICIENTNET = 'EfficientNetB0(include_top=false, weights=none, name="backbone")\nGlobalAveragePooling2D()'
UNTRAINED_XCEPTION = 'preprocess_input("Xception")\nXception(include_top=false, weights=none, pooling="avg")'
HEAD = 'Dense(classes, activation="softmax")'
# What makes each example small, and free of downloads.
CHANGES = {
    "cifar_efficientnet": f"let pretrained = none\n{SHORT}",
    "flowers": (
        f'param data = "photos"\ndataset {{\nshape = (32, 32, 3)\nclasses = ["cat", "dog"]\nbatch = 8 per replica\n}}\n'
        "augment {\nrandom_resized_crop(32, 32, scale=(0.5, 1.0))\nrandom_flip()\nrandom_brightness(0.1)\n}\n"
        f"model {{\n{UNTRAINED_EFFICIENTNET}\n{HEAD}\n}}\n"
        "train head { length = 1 epoch }\ntrain finetune { length = 3 epochs }"
    ),
    "houses": 'param data = "houses.csv"\ndataset { standardize = true }\ntrain { length = 30 epochs }',
    "kaggle": (
        f"dataset {{\nshape = (71, 71, 3)\nbatch = 4 per replica\n}}\nmodel {{\n{UNTRAINED_XCEPTION}\n{HEAD}\n}}\n"
        "train { length = 2 steps }"
    ),
    "mnist_checkpoints": "train { length = 12 steps }\nlog { every = 5 steps }",
    "mnist_mlp_tpu": f'{SHORT}\nstrategy {{\ndevice = "cpu"\nreplicas = 2\n}}',
    "vit": "train { length = 3 steps }",
}
# The augmentations that no example or matrix spec has.
OTHER_AUGMENTATIONS = (
    "random_zoom(0.2); random_shift(0.1); random_contrast(0.3); random_saturation(0.3); random_hue(0.1); "
    'pad(1); pad(1, mode="symmetric"); random_resized_crop(8, 8)'
)


def every_spec(backend):
    from tests import matrix
    from tests.pairwise import stored_cases
    from tests.specs import spec

    found = {
        path.stem: f'extends "{path}"\n{CHANGES.get(path.stem, SHORT)}\n'
        for path in sorted(ROOT.glob("tests/released/0.1/examples/*.tpuspec"))
        if ('"jax"' in path.read_text()) == (backend == "jax")
    }
    photos = 'source = image_folder("photos"); validation = split(0.2); shape = (8, 8, 3); classes = 2; batch = 6'
    found[f"augmentations_{backend}"] = spec(
        dataset=f"{photos}; standardize = true", augment=OTHER_AUGMENTATIONS, strategy=f'backend = "{backend}"'
    )
    for at, case in enumerate(stored_cases(matrix)):
        if case["backend"] == backend:
            found[f"matrix{at}"] = matrix.text_of(case)
    return found


def write_data():
    from tests.scripts.datasets import photo_folder, write_every_source, write_records, write_table

    write_every_source()
    dice = np.random.RandomState(0)
    for name, shape in {"mnist": (28, 28), "cifar10": (32, 32, 3)}.items():
        x, y = dice.randint(0, 256, (300, *shape), "uint8"), dice.randint(0, 10, 300)
        np.savez(name, x_train=x[:270], y_train=y[:270], x_test=x[270:], y_test=y[270:])
    rows = [(row, *dice.rand(3), ("gas", "wood")[row % 2], dice.rand() * 5e5) for row in range(99)]
    write_table("houses.csv", ["id", "area", "rooms", "year", "heating", "price"], rows)
    for split in ("train", "val", "test"):
        write_records(f"data/petals/{split}/a.tfrec", *(each[::4] for each in photo_folder()))


def result_of(name, text):
    import keras

    import tpugen

    Path(name).mkdir(exist_ok=True)
    for file, content in tpugen.build(f"{name}.tpuspec", text=text).items():
        Path(name, file).write_text(content)
    scripts = {}
    for script, flags in {"train": ["--fresh"], "infer": ["--output", f"{name}/predictions.csv"]}.items():
        found = importlib.util.spec_from_file_location(script, f"{name}/{script}.py")
        scripts[script] = importlib.util.module_from_spec(found)
        found.loader.exec_module(scripts[script])
        scripts[script].main(flags)
    keras.distribution.set_distribution(None)
    weights = []
    for file in sorted(Path("runs", name).iterdir()):
        if file.suffix in (".keras", ".h5"):
            (model := scripts["infer"].build_model()).load_weights(file)
            weights += [each.ravel() for each in model.get_weights()]
    history = json.loads(Path("runs", name, "history.json").read_text())
    return {
        "weights": np.concatenate(weights),
        "history": history,
        "predictions": Path(name, "predictions.csv").read_text(),
    }


def work(backend):
    """In a process of its own, whose `tpugen` is the one to try."""
    import tensorflow as tf

    if backend == "jax":
        importlib.import_module("jax").config.update("jax_num_cpu_devices", 2)
        importlib.import_module("jax").devices()
    else:
        [cpu] = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    write_data()
    for name, text in json.loads(Path("specs.json").read_text()).items():
        if not (path := Path(f"../{name}.pickle")).exists():
            path.write_bytes(pickle.dumps(result_of(name, text)))


def run_side(folder, first_on_path, backends):
    variables = {
        "TPUGEN_DATA": ".",
        "JAX_PLATFORMS": "cpu",
        "TF_ENABLE_ONEDNN_OPTS": "1",
        "TF_NUM_INTRAOP_THREADS": "1",
    }
    workers = []
    for backend in backends or ["tensorflow"]:
        (folder / backend).mkdir(parents=True, exist_ok=True)
        # Chosen here, as the matrix depends on what each version's `check` accepts.
        (folder / backend / "specs.json").write_text(json.dumps(every_spec(backend)))
        variables |= {"KERAS_BACKEND": backend, "PYTHONPATH": f"{first_on_path}{os.pathsep}{ROOT}"}
        command = [sys.executable, "-c", f"from tests.compare_release import work; work({backend!r})"]
        with open(folder / f"{backend}.log", "w") as log:
            options = {"cwd": folder / backend, "env": os.environ | variables, "stdout": log, "stderr": log}
            workers.append(subprocess.Popen(command, **options))
    if sum(bool(each.wait()) for each in workers):
        print(f"A run failed: see the logs in {folder}.")


def differences(old, new):
    if old["weights"].tobytes() != new["weights"].tobytes():
        yield f"weights by {np.abs(old['weights'] - new['weights']).max():.1e}"
    for name in old["history"] | new["history"]:
        if old["history"][name] != new["history"][name]:
            ratios = np.array(new["history"][name], float) / np.array(old["history"][name], float)
            yield f"{name} by {np.nanmax(np.abs(ratios - 1)):.1e} of itself"
    if old["predictions"] != new["predictions"]:
        yield "predictions"


def main(commit, folder, *backends):
    folder = Path(folder).absolute()
    if not (package := folder / "package").exists():
        package.mkdir(parents=True)
        archive = subprocess.check_output(["git", "archive", commit, "dsl", "templates"], cwd=ROOT)
        subprocess.run(["tar", "x"], cwd=package, input=archive, check=True)
        shutil.move(package / "dsl", package / "tpugen")
        shutil.move(package / "templates", package / "tpugen")
    run_side(folder / "old", package, backends)
    run_side(folder / "new", ROOT, backends)
    for path in sorted(folder.glob("new/*.pickle")):
        old, new = (pickle.loads((folder / side / path.name).read_bytes()) for side in ("old", "new"))
        print(f"{path.stem}: {', '.join(differences(old, new)) or 'the same bits'}")


if __name__ == "__main__":
    main(*sys.argv[1:])
