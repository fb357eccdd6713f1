"""A plain script's run folder: resuming, and what is never written over."""

import json
import re
import shutil
from pathlib import Path
from unittest import mock

import keras
import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from packaging.version import Version
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tpugen
from tests.scripts.plain import dying_at_row, each_loop, stored_weights
from tests.scripts.project import ARRAYS, BACKEND, assert_weights, in_turn, on_backend, read_rows, save_arrays, tf
from tests.specs import DIGITS, RELEASES, ROOT, plan, spec
from tpugen.plan.fingerprint import plain_fingerprint

EACH_EPOCH = "checkpoints = every(1 epoch)"


@pytest.fixture
def plain(project):
    def build(train="length = 2 epochs", top="", **more):
        return project(spec(top, **{"dataset": ARRAYS, "train": train} | more), runtime="none")

    save_arrays()
    return build


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def refusal(capsys, action, *flags):
    with pytest.raises(SystemExit) as stop:
        action(*flags)
    assert stop.value.code
    return f"{stop.value} {capsys.readouterr().err}"


@each_loop
@pytest.mark.parametrize("replicas", [1, pytest.param(4, marks=in_turn)])
def test_a_resumed_run_has_its_optimizer_schedule_and_batches(plain, loop, replicas):
    train = f'loop = "{loop}"; length = 4 epochs; optimizer = Adam(0.01); schedule = cosine(warmup=3 steps)'
    # On several replicas Keras's `fit` starts the data twice, so a resumed run shuffles in another way.
    dataset = ARRAYS + "; shuffle = false" * (loop == "fit" and replicas > 1 and BACKEND == "tensorflow")
    job = plain(train, dataset=dataset, augment="random_flip()", save=EACH_EPOCH).train("--replicas", replicas)
    with dying_at_row(3):
        job.train("--replicas", replicas, "--out", "broken")
    assert len(job.json("history", "broken")["loss"]) == 2
    job.train("--replicas", replicas, "--out", "broken")
    assert job.json("history", "broken") == job.json("history")
    assert_weights(stored_weights(job, run="broken"), stored_weights(job))


@each_loop
def test_after_a_restart_no_worse_epoch_replaces_the_best_and_the_best_is_what_is_scored(plain, loop):
    """The highest training loss is the first epoch's."""
    save = f'{EACH_EPOCH}; best = highest("loss")'
    job = plain(f'loop = "{loop}"; length = 4 epochs; optimizer = SGD(0.01)', save=save)
    with dying_at_row(3):
        job.train()
    history = job.train().infer().json("history")
    assert history["loss"][0] > max(history["loss"][1:])
    assert job.json("report")["loss"] == pytest.approx(history["val_loss"][0], rel=1e-5) != history["val_loss"][-1]


@each_loop
def test_a_finished_run_can_be_lengthened(plain, loop):
    whole = plain(f'loop = "{loop}"; length = 3 epochs', save=EACH_EPOCH).train("--out", "whole")
    plain(f'loop = "{loop}"; length = 1 epoch', save=EACH_EPOCH).train()
    longer = plain(f'loop = "{loop}"; length = 3 epochs', save=EACH_EPOCH).train()
    assert_weights(stored_weights(longer), stored_weights(whole, run="whole"))


@pytest.mark.parametrize("save", [None, EACH_EPOCH])
def test_a_finished_run_is_not_trained_over(plain, capsys, save):
    job = plain(top="param rate = 0.01", train="length = 1 epoch; optimizer = SGD(rate)", save=save).train()
    before = contents("runs")
    job.train()
    assert "is finished" in capsys.readouterr().out
    assert "--fresh" in refusal(capsys, job.train, "--rate", 0.02)
    job.train("--smoke")
    assert contents("runs") == before
    job.train("--fresh", "--rate", 1e-9, "--init-from", job.run / "model.keras")
    [old] = Path("runs").glob("job.old-*")
    assert list(contents(old).values()) == list(before.values())
    assert_weights(job.weights(), job.weights(old), 1e-6)


@pytest.mark.parametrize(
    "change",
    [
        {"model": 'Flatten(); Dense(classes, activation="softmax")'},
        {"train": "length = 2 epochs; optimizer = Adam(0.5)"},
        {"dataset": ARRAYS.replace("255", "128")},
        {"dataset": ARRAYS.replace("16", "8")},
        {"augment": "random_flip()"},
        {"top": "seed = 1"},
        {"train": "length = 1 epoch"},
        {"train": "length = 99 steps"},
        {},
    ],
    ids=lambda change: next(iter(change), "data"),
)
def test_a_checkpoint_of_other_settings_or_data_is_refused(plain, capsys, change):
    with dying_at_row(2):
        plain(save=EACH_EPOCH).train()
    before = contents("runs")
    if not change:
        save_arrays(count=99)
    assert "other settings" in refusal(capsys, plain(save=EACH_EPOCH, **change).train)
    assert contents("runs") == before


@each_loop
def test_a_longer_run_with_no_checkpoint_to_go_on_from_moves_the_old_one_aside(plain, loop):
    best = 'best = lowest("val_loss")'
    plain(f'loop = "{loop}"; length = 1 epoch', save=best).train()
    before = contents("runs")
    job = plain(f'loop = "{loop}"; length = 2 epochs', save=f"{best}; {EACH_EPOCH}").train().infer()
    assert list(contents(*Path("runs").glob("job.old-*")).values()) == list(before.values())
    assert job.json("report")["loss"] == pytest.approx(min(job.json("history")["val_loss"]), rel=1e-5)


def test_each_backend_has_checkpoints_of_its_own():
    texts = (on_backend(spec('runtime = "none"'), backend) for backend in ("tensorflow", "jax"))
    assert len({plain_fingerprint(plan(text))["training"] for text in texts}) == 2


@pytest.mark.parametrize("save", [None, EACH_EPOCH])
def test_init_from_is_never_passed_over(plain, capsys, save):
    job = plain(save=save).train().train("--out", "other")
    assert "other settings" in refusal(capsys, job.train, "--init-from", "other/model.keras")
    job.train("--init-from", "other/model.keras", "--out", "tuned")
    job.script.build_model().save("other/model.keras")
    assert "other settings" in refusal(capsys, job.train, "--init-from", "other/model.keras", "--out", "tuned")


def test_a_built_in_dataset_is_known_by_its_contents_and_its_weights_by_their_checksum(plain, capsys, monkeypatch):
    job = plain("length = 1 step", dataset='source = builtin("mnist"); batch = 50')
    for folder in ("here", "moved"):
        Path(folder).mkdir()
        save_arrays(f"{folder}/mnist.npz", 50, (28, 28), 10)
        monkeypatch.setenv("TPUGEN_DATA", folder)
        job.train()
    assert "is finished" in capsys.readouterr().out
    save_arrays("moved/mnist.npz", 51, (28, 28), 10)
    assert "other settings" in refusal(capsys, job.train)
    job.script.build_model().save(job.run / "model.keras")
    assert "of another run" in refusal(capsys, job.infer, "--input", "moved/mnist.npz")


def test_on_a_built_in_dataset_starting_weights_are_known_by_their_contents(plain, capsys, monkeypatch):
    monkeypatch.setenv("TPUGEN_DATA", ".")
    save_arrays("mnist.npz", 50, (28, 28), 10)
    job = plain("length = 1 step", dataset='source = builtin("mnist"); batch = 50')
    job.script.build_model().save("start.keras")
    job.train("--init-from", "start.keras").train("--init-from", shutil.copy("start.keras", "copy.keras"))
    assert "is finished" in capsys.readouterr().out
    job.script.build_model().save("start.keras")
    assert "other settings" in refusal(capsys, job.train, "--init-from", "start.keras")


def test_another_split_of_the_digits_is_not_scored(plain, capsys):
    plain(dataset=DIGITS).train()
    assert "may have been trained on" in refusal(capsys, plain(dataset=DIGITS.replace("0.2", "0.2, seed=1")).infer)


def test_starting_weights_that_saw_the_held_out_rows_are_refused(plain, capsys):
    def job_with(split):
        return plain("length = 1 step", dataset=DIGITS.replace("0.2", split))

    flags = ("--init-from", job_with("0.2").train().run / "model.keras", "--out", "tuned")
    assert "rows that this run holds out" in refusal(capsys, job_with("0.2, seed=1").train, *flags)
    assert job_with("0.1").train(*flags).json("run", "tuned")["finished"]  # which holds out some of the same


@pytest.mark.parametrize("origin", ["a stopped run", "no validation", "a plain parent", "the runtime's parent"])
def test_what_starting_weights_saw_is_known_however_they_came_to_see_it(plain, project, capsys, origin):
    for seed, name in enumerate("ab"):
        np.savez(name, x_train=np.random.RandomState(seed).randint(0, 256, (40, 8, 8, 3), "uint8"), y_train=[0, 1] * 20)
    runtime = "copy" if origin == "the runtime's parent" else "none"

    def job_on(name, split, runtime=runtime):
        dataset = f'source = npz("{name}.npz"); validation = {split}; shape = (8, 8, 3); classes = 2; batch = 4'
        text = spec(dataset=dataset, train="length = 2 epochs", save=EACH_EPOCH)
        return project(text, runtime=runtime)

    first, weights = job_on("a", "none" if origin == "no validation" else "split(0.1)", "none"), "first/model.keras"
    if origin == "a stopped run":
        with mock.patch.object(keras.Model, "save", side_effect=InterruptedError), pytest.raises(InterruptedError):
            first.train("--out", "first")
        first.script.build_model().save(weights)
    else:
        first.train("--out", "first")
    if "parent" in origin:
        job_on("b", "split(0.1)").train("--init-from", weights, "--out", "second")
        weights = "second/model.keras"
    with pytest.raises(SystemExit, match="rows that this run holds out"):
        job_on("a", "split(0.5, seed=1)").train("--init-from", weights)


def test_starting_weights_that_saw_the_held_out_photos_at_another_size_are_refused(plain, capsys):
    for at, pixels in enumerate(np.random.RandomState(0).randint(0, 256, (40, 16, 16, 3), "uint8")):
        for folder, side in [("large", 16)] * (at > 5) + [("small", 12)]:
            (path := Path(folder, "ab"[at % 2], f"{at}.png")).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).resize((side, side)).save(path)
    dataset = 'source = image_folder("{}"); validation = split(0.3); shape = (8, 8, 3); classes = 2; batch = 8'
    plain("length = 1 step", dataset=dataset.format("large")).train("--out", "first")
    tuned = plain("length = 1 step", dataset=dataset.format("small"))
    assert "photos with held-out ones' names" in refusal(capsys, tuned.train, "--init-from", "first/model.keras")


def test_held_out_rows_that_equal_training_rows_are_counted(plain, capsys):
    x = np.random.RandomState(0).randint(0, 256, (40, 8, 8, 3), "uint8")
    for name, rows in {"a": x[:20], "b": x[15:30], "c": x[17:]}.items():
        np.savez(name, x_train=rows, y_train=np.arange(len(rows)) % 3)
    sources = 'source = npz("a.npz"); validation = npz("b.npz"); test = npz("c.npz")'
    job = plain("length = 1 step", dataset=f"{sources}; shape = (8, 8, 3); classes = 3; batch = 4").train()
    assert "At least 5 held-out rows equal one" in capsys.readouterr().out
    job.infer()
    assert "At least 3 held-out rows equal one" in capsys.readouterr().out


def test_weights_go_with_the_model_and_the_folder_of_their_own_run(plain, capsys):
    def job_with(activation):
        return plain(
            model=f'Flatten(); Dense(4, activation="{activation}"); Dense(3)', save='best = lowest("val_loss")'
        )

    job_with("relu").train()
    job = job_with("sigmoid").train("--out", "other").infer("--run", "other")
    capsys.readouterr()
    job.infer("--weights", "other/best.weights.h5")
    assert f"loss: {job.json('report', 'other')['loss']:.4f}" in capsys.readouterr().out
    job.infer("--weights", "other/best.weights.h5", "--input", "data.npz")
    assert Path("other/predictions.csv").exists() and not (job.run / "predictions.csv").exists()
    assert "no finished run" in refusal(capsys, job.infer, "--weights", shutil.copy("other/model.keras", "."))


def test_a_smoke_run_leaves_a_callback_s_file_alone(plain):
    job = plain('length = 2 epochs; callbacks = [CSVLogger("log.csv")]').train().train("--smoke")
    assert [float(row["loss"]) for row in read_rows("log.csv")] == job.json("history")["loss"]


def test_a_run_that_died_with_no_checkpoint_is_moved_aside_by_its_own_command_only(plain, capsys):
    job = plain('loop = "custom"; length = 2 epochs; optimizer = SGD(rate)', "param rate = 0.01")
    with dying_at_row(2):
        job.train()
    assert "no finished run" in refusal(capsys, job.infer)
    assert "other settings" in refusal(capsys, job.train, "--rate", 0.02)  # for all it knows, that one is still going
    job.train().infer()
    assert len(job.json("history", *Path("runs").glob("job.old-*"))["loss"]) == 1


@pytest.mark.parametrize("save", [None, EACH_EPOCH])
def test_out_is_a_local_folder_of_the_run_s_own(plain, capsys, save):
    job = plain(save=save)
    assert "is a URL" in refusal(capsys, job.train, "--out", "memory://bucket/run") and not list(Path().glob("memory*"))
    assert "--fresh" in refusal(capsys, job.train, "--out", "generated", "--fresh")
    assert (job.folder / "train.py").exists()


@each_loop
def test_a_loss_that_is_not_finite_stops_the_run(plain, loop):
    model = "Flatten(); Dense(8); Dense(8); Dense(classes)"
    for save in (None, EACH_EPOCH):
        job = plain(f'loop = "{loop}"; length = 3 epochs; optimizer = SGD(1e30)', model=model, save=save)
        with pytest.raises((SystemExit, RuntimeError), match=r"not finite|NaN"):
            job.train("--fresh")
        assert not job.json("run")["finished"]
        assert set(contents(job.run)) == {job.run / "run.json", job.run / ".checksums/run.json.txt"}


def test_infer_refuses_another_model_s_run_and_replaces_only_predictions(plain, capsys):
    job = plain().train()
    Path("notes.csv").write_text("mine")
    assert "not as a run wrote it" in refusal(capsys, job.infer, "--output", "notes.csv")
    assert Path("notes.csv").read_text() == "mine"
    job.infer("--output", "new/ours.csv").infer("--output", "new/ours.csv")
    assert "this model and its scaling" in refusal(capsys, plain(dataset=ARRAYS.replace("255", "128")).infer)


def test_compare_reads_plain_runs_beside_the_runtime_s(project, cli):
    text = spec(train='length = 2 epochs; metrics = ["accuracy"]')
    jobs = [project(text, form, runtime=form).train().infer() for form in ("none", "copy")]
    table = cli("compare", *(job.run for job in jobs))
    assert all(f"{job.json('report')['accuracy']:.4g}" in table for job in jobs)


def test_a_released_run_is_scored_and_its_checkpoints_are_left_to_the_runtime(project, capsys):
    stored = RELEASES[0]
    for name in ("stopped", "finished"):
        shutil.copytree(stored / name, name)
    job = project('runtime = "none"\n' + (stored / "job.tpuspec").read_text(), runtime=None)
    if Version(keras.__version__) >= Version(job.json("run", "finished")["versions"]["keras"]):  # which can read it
        report = job.infer("--run", "finished").json("report", "finished")
        assert report == pytest.approx(job.json("report", stored / "finished"), rel=1e-4)
    flags = ("--out", "stopped", "--rate", 0.02, "--device", "cpu", "--replicas", 1)
    assert "--runtime copy" in refusal(capsys, job.train, *flags)
    project(Path("job.tpuspec").read_text(), runtime="copy").train(*flags)
    assert "Resuming from step 43." in capsys.readouterr().out


@pytest.mark.ci_takes(1)
@pytest.mark.parametrize("name", ["mnist_mlp", "mnist_convnet", "mnist_checkpoints", "mnist_mlp_tpu", "cifar"])
def test_the_six_score_what_their_released_specs_trained(project, tmp_path, monkeypatch, name):
    monkeypatch.setenv("TPUGEN_DATA", str(tmp_path))
    save_arrays("mnist.npz", 128, (28, 28), 10)
    save_arrays("cifar10.npz", 128, (32, 32, 3), 10)
    short = "train { length = 1 step }"
    old = project(f'extends "{RELEASES[1]}/examples/{name}.tpuspec"\n{short}')
    wanted = old.train("--device", "cpu").infer("--device", "cpu").json("report")
    (old.run / "report.json").unlink()
    new = project(f'extends "{ROOT}/specs/{name}.tpuspec"\n{short}', runtime=None)
    assert new.infer().json("report") == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize("loop", ["fit", "custom"])
def test_tensorboard_gets_each_step_once_and_pictures_are_drawn(plain, loop):
    log = "tensorboard = every(1 step, images=3); preview = true; curves = true"
    job = plain(f'loop = "{loop}"; length = 2 epochs', log=log).train()
    events = EventAccumulator(str(job.run / "tensorboard"), {"tensors": 0}).Reload()
    assert [each.step for each in events.Tensors("loss")] == list(range(1, 13))
    assert [each.step for each in events.Tensors("val_loss")] == [6, 12]
    assert len(events.Tensors("input")[0].tensor_proto.string_val) == 2 + 3
    assert (job.run / "preview.png").exists() and (job.run / "curves.png").exists()


@pytest.mark.both_backends
@pytest.mark.full_on_jax
def test_a_notebook_runs_from_top_to_bottom(tmp_path):
    text = spec('runtime = "none"; param rate = 0.01', train="length = 2 epochs; optimizer = Adam(rate)")
    files = tpugen.build(text=on_backend(text, BACKEND), notebook=True)
    notebook = nbformat.reads(files["train.ipynb"], 4)
    nbformat.validate(notebook)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    [history] = tmp_path.glob("runs/*/history.json")
    assert np.diff(json.loads(history.read_text())["loss"]) < 0


def test_a_model_with_like_branches_starts_only_from_its_own_weights(plain, capsys):
    def branches(more=""):
        return plain(model=f"Flatten(); a = Dense(3)(x); b = Dense(3)(x); {more}Add()([a, b])")

    branches().train().train("--out", "again", "--init-from", "runs/job/model.keras")
    edited = branches("b = Dropout(0.1)(b); ")
    assert "no run of this model" in refusal(capsys, edited.train, "--out", "new", "--init-from", "again/model.keras")


def test_predictions_replace_only_a_run_s_unchanged_ones(plain, capsys):
    job = plain().train().infer("--output", "out.csv").train("--fresh").infer("--output", "out.csv")
    Path("out.csv").write_text(edited := Path("out.csv").read_text() + "checked\n")
    assert "not as a run wrote it" in refusal(capsys, job.infer, "--output", "out.csv")
    assert Path("out.csv").read_text() == edited


def test_weights_that_are_damaged_gone_or_of_another_run_are_named(plain, capsys):
    job = plain("length = 1 epoch; optimizer = SGD(rate)", "param rate = 0.01", save='best = lowest("val_loss")')
    best = job.train().infer().train("--out", "other", "--rate", 0.5).run / "best.weights.h5"
    for change in (lambda: shutil.copy("other/best.weights.h5", best), lambda: best.write_bytes(b"cut"), best.unlink):
        change()
        assert "is gone, damaged or of another run" in refusal(capsys, job.infer)


@each_loop
def test_another_run_s_checkpoints_and_best_weights_are_refused(plain, loop, capsys):
    def job_of(epochs, **more):
        train = f'loop = "{loop}"; length = {epochs} steps; optimizer = SGD(rate)'
        return plain(train, "param rate = 0.01", save=f'{EACH_EPOCH}; best = lowest("loss")', **more)

    job_of(2, model="Flatten(); Dense(5); Dense(classes)").train("--out", "wider")
    job = job_of(2).train().train("--out", "faster", "--rate", 0.5)
    shutil.copytree(job.run, "longer")
    job_of(4).train("--out", "longer")
    job, model = job_of(3), (job.run / "model.keras").read_bytes()
    for other in ("wider", "faster", "longer"):
        shutil.copytree(f"{other}/checkpoints", job.run / "checkpoints", dirs_exist_ok=True)
        assert re.search(r"ckpt-.* not this run's", refusal(capsys, job.train))
    shutil.copy("faster/best.weights.h5", job.run)
    assert "best.weights.h5 is not this run's" in refusal(capsys, job.train)
    assert (job.run / "model.keras").read_bytes() == model


def test_a_file_that_the_user_changed_is_kept_and_the_run_s_own_is_replaced(plain, capsys):
    def job_of(steps):
        more = {"log": "curves = true; preview = true", "infer": 'report = ["loss", "confusion"]'}
        return plain(f'loop = "custom"; length = {steps} steps', save=EACH_EPOCH, **more)

    job_of(1).train()
    job = job_of(2).train().infer().infer()
    assert not list(job.run.glob("*.old-*"))
    names = ["history.json", "model.keras", "curves.png", "preview.png", "report.json", "confusion.png"]
    for name in names:
        (job.run / name).write_text(f"my {name}")
    (job.run / "run.json").write_text(noted := json.dumps(job.json("run") | {"note": "mine"}))
    job_of(3).train().infer()
    said = capsys.readouterr().out
    for name in names:
        [kept] = job.run.glob(f"{name}.old-*")
        assert kept.read_text() == f"my {name}" and str(kept) in said
    assert [path.read_text() for path in job.run.glob("run.json.old-*")] == [noted]
    assert len(job.json("history")["loss"]) == 3 and "confusion" in job.json("report")


def test_a_mistyped_path_is_named_and_nothing_is_touched(plain, capsys):
    job = plain()
    assert "no file typo.keras" in refusal(capsys, job.train, "--init-from", "typo.keras")
    assert "no typo.npy" in refusal(capsys, job.infer, "--input", "typo.npy")
    assert "no runs/job/typo.h5" in refusal(capsys, job.infer, "--weights", "runs/job/typo.h5")
    assert not Path("runs").exists()


def write_own(folder, names):
    for name in names:
        (folder / name).write_bytes(f"my {name}".encode("utf-16"))


def assert_kept(folder, names, said):
    """Each of what `write_own` wrote, and nothing else."""
    assert len(list(folder.glob("*.old-*"))) == len(names)
    for name in names:
        [kept] = folder.glob(f"{name}.old-*")
        assert kept.read_text("utf-16") == f"my {name}" and str(kept) in said


@pytest.mark.parametrize(
    ("loop", "log"),
    [("fit", ""), ("fit", "tensorboard = every(1 epoch)"), ("custom", "")],
    ids=["fit", "rows", "custom"],
)
def test_files_put_in_the_folder_of_a_run_with_no_checkpoints_are_kept(plain, capsys, loop, log):
    """They arrive as the first epoch's best weights are saved. The highest training loss is that epoch's."""
    train = f'loop = "{loop}"; length = 3 epochs; optimizer = SGD(0.01)'
    job = plain(train, save='best = highest("loss")', log=f"curves = true; {log}")
    names, save = ["history.json", "model.keras", "curves.png", "best.weights.h5"], keras.Model.save_weights

    def intrude(model, *arguments, **options):
        write_own(job.run, names)
        save(model, *arguments, **options)

    with mock.patch.object(keras.Model, "save_weights", intrude):
        history = job.train().json("history")
    assert_kept(job.run, names, capsys.readouterr().out)
    assert len(history["loss"]) == 3 and not (job.run / "_best.weights.h5").exists()
    assert job.infer().json("report")["loss"] == pytest.approx(history["val_loss"][0], rel=1e-5)


@pytest.fixture
def short(project, monkeypatch):
    """Like `mnist_checkpoints`, whose scripts have the guards in shorter forms."""

    def build(steps):
        text = f"""extends "{ROOT}/specs/mnist_checkpoints.tpuspec"
            model subclass {{
                Flatten()
                Dense(classes)
            }}
            train {{ length = {steps} steps }}
            save {{ checkpoints = every(2 steps) }}
            log {{ every = 2 steps }}"""
        job = project(text, runtime=None)
        assert "def train(" not in (job.folder / "train.py").read_text()
        return job

    monkeypatch.setenv("TPUGEN_DATA", ".")
    save_arrays("mnist.npz", 100, (28, 28), 10)
    return build


def test_the_shortest_scripts_resume_and_lengthen_with_no_extra_files(short):
    whole = short(7).train("--out", "whole").infer("--run", "whole")
    short(2).train().infer()
    job = short(7)
    with dying_at_row(2):
        job.train()
    with (
        mock.patch.object(tf.train.CheckpointManager, "save", side_effect=InterruptedError),
        pytest.raises(InterruptedError),
    ):
        job.train()  # it dies with a history that is ahead of the checkpoint
    job.train().infer()
    assert {path.name for path in job.run.iterdir()} == {path.name for path in Path("whole").iterdir()}
    assert [job.json(name) for name in ("history", "report")] == [job.json(n, "whole") for n in ("history", "report")]
    assert_weights(stored_weights(job), stored_weights(whole, run="whole"))


def test_the_shortest_scripts_keep_edited_files(short, capsys):
    names = ["history.json", "model.keras", "report.json", "report-basis.json"]
    write_own(short(2).train().infer().run, names)
    (record := Path("runs/job/run.json")).write_text(json.dumps(json.loads(record.read_text()) | {"note": "mine"}))
    job = short(4).train().infer()
    assert_kept(job.run, names, capsys.readouterr().out)
    assert job.json("run")["note"] == "mine"
    assert len(job.json("history")["loss"]) == 2 and job.json("report-basis") == {"steps": 4}


def test_the_shortest_scripts_refuse_other_weights_and_other_data(short, capsys):
    job = short(2).train()
    job.script.build_model().save(job.run / "model.keras")
    assert "model.keras is gone, damaged or of another run" in refusal(capsys, job.infer)
    job.infer("--weights", job.run / "model.keras")
    before, arrays = contents("runs"), dict(np.load("mnist.npz"))
    for name in ("x_train", "y_train"):
        np.savez("mnist.npz", **arrays | {name: arrays[name][::-1]})
        assert "other settings" in refusal(capsys, short(4).train)
    assert contents("runs") == before
    np.savez("mnist.npz", **arrays | {"y_test": arrays["y_test"] - 1})
    assert "bad labels" in refusal(capsys, job.infer, "--weights", job.run / "model.keras")


@pytest.mark.parametrize("is_shortest", [True, False])
def test_a_note_that_is_added_to_the_record_during_training_stays(project, short, monkeypatch, is_shortest):
    usual = spec(dataset='source = builtin("mnist"); batch = 50', model="Flatten(); Dense(classes)")
    job, save = short(2) if is_shortest else project(usual, runtime="none"), keras.Model.save

    def noting(model, path):
        (job.run / "run.json").write_text(json.dumps(job.json("run") | {"note": "mine"}))
        save(model, path)

    monkeypatch.setattr(keras.Model, "save", noting)
    record = job.train().json("run")
    assert record["note"] == "mine" and record["finished"]
