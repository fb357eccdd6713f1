"""What `init` makes of texts, sounds, masks, prose and series."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

import tpugen
from tests.scripts.datasets import photo_folder, write_records
from tests.specs import fields_of
from tpugen.init.guess_prose import is_prose_file
from tpugen.init.guess_shades import mask_classes
from tpugen.init.guess_texts import is_prose

ROWS = np.arange(120)
REVIEWS = [f"the {('meal', 'room', 'view')[n % 3]} was very {('bad', 'good')[n % 2]} on day {n}" for n in ROWS]
PEOPLE = [f"Smith, Mr. John {chr(65 + n % 26)}{chr(97 + n // 26)}" for n in ROWS]
PROSE = "It was late, and the road was long.\nNobody spoke.\n\nThen, at last, a light showed.\n" * 30
HOURS = pd.date_range("2024-01-01", periods=600, freq="h")


def write(**columns):
    pd.DataFrame(columns).to_csv("t.csv", index=False)


def new(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path)


def striped(shades, dtype="uint8"):
    return Image.fromarray(np.array([shades] * 6, dtype).repeat(3, 1))


def with_palette(indices, colours):
    image = striped(indices)
    image.putpalette(np.ravel(colours).tolist())
    return image


def write_pairs(photos, masks=None):
    for n in range(4):
        striped([10 * n, 200, 90]).save(new(f"{photos}/{n}.jpg"))
        if masks:
            striped([0, 1, 255]).save(new(f"{masks}/{n}.png"))


@pytest.fixture
def init(cli):
    """Gives the fields of a spec that checks clean, and what was said."""

    def run(path, *more):
        said = cli("init", "mine", "--from", path, *more)
        cli("check", "--strict", "mine.tpuspec")
        cli("fmt", "--check", "mine.tpuspec")
        return fields_of("mine.tpuspec"), said

    return run


@pytest.fixture
def refusal(cli):
    def run(path, *more):
        [line] = cli("init", "mine", "--from", path, *more, status=2).strip().splitlines()
        assert not Path("mine.tpuspec").exists()
        return line

    return run


def spec():
    return Path("mine.tpuspec").read_text()


def follow_the_comment(cli, source):
    Path("tuned.tpuspec").write_text("\n".join(re.findall(r"^#   (.*)", spec(), re.MULTILINE)))
    cli("check", "--strict", "tuned.tpuspec")
    assert source in tpugen.build("tuned.tpuspec")["train.py"]


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("review", REVIEWS, True),
        ("review", [f"这家店的菜很好吃我们还会再来{n}" for n in ROWS], True),
        ("passenger", PEOPLE, False),
        ("full_name", [each.lower() for each in PEOPLE], False),
        ("ticket", [f"STON/O2. {3101282 + n}" for n in ROWS], False),
        ("key", [f"{n:x}a-{n}b-{n}c-{n}d-{n}e" for n in ROWS], False),
        ("empty", [""], False),
    ],
)
def test_prose_is_told_from_names_and_codes(column, cells, expected):
    assert is_prose(column, cells) == expected


def test_a_text_and_a_label_give_a_text_model_that_learns(init, cli, project):
    write(mood=np.resize(["sad", "glad"], len(ROWS)), review=["", *REVIEWS[1:]])
    fields, said = init("t.csv")
    assert (fields["words"]["length"], fields["words"]["vocabulary"]) == (8, 12) and "that is not prose" in said
    follow_the_comment(cli, "all-MiniLM-L6-v2")
    job = project('extends "mine.tpuspec"\ntrain {\nlength = 15 epochs\n}').train().infer()
    assert job.json("report")["accuracy"] > 0.9


def test_prose_joins_other_columns_and_a_few_answers_stay_categories(init, cli):
    answers = np.resize(["i agree with all of it", "i agree with none of it"], len(ROWS))
    write(guest=PEOPLE, review=REVIEWS, answer=answers, age=ROWS / 7, price=ROWS / 3)
    fields, said = init("t.csv")
    assert [each["word"] for each in fields.values()] == ["numbers", "one_hot", "text", "number"]
    assert "Left out, as free text or empty: guest." in said
    follow_the_comment(cli, "all-MiniLM-L6-v2")


def test_two_texts_are_two_inputs(init):
    write(title=REVIEWS[::-1], body=REVIEWS, y=ROWS % 2)
    assert list(init("t.csv")[0])[:2] == ["title", "body"]


@pytest.mark.parametrize("path", ["photos", "t.csv", "a.tfrec"])
def test_photos_may_start_from_a_pretrained_model(init, cli, path):
    x, y, names = photo_folder()
    write_records("a.tfrec", x, y, names)
    write(file=names, age=np.arange(len(y)) / 7, label=y)
    init(path)
    follow_the_comment(cli, "resnet18.a1_in1k")


def test_folders_of_texts_keep_their_splits(init, project):
    for n, text in enumerate(REVIEWS[:24]):
        new(f"data/{('train', 'val', 'test')[n // 8]}/{'ab'[n % 2]}/{n}{'.txt' * (n % 3 > 0)}").write_text(text)
    assert init("data")[0]["words"]["column"] == "file"
    assert 'validation = folders("data/val")' in spec() and 'test = folders("data/test")' in spec()


def test_sounds_set_the_rate_and_the_seconds(init, refusal):
    for n in range(8):
        soundfile.write(new(f"data/{'ab'[n % 2]}/{n}.wav"), np.sin(np.arange(11_025) * (1 + n % 2)) / 2, 44_100)
    Path("data/a/broken.wav").write_text("no sound")
    assert "broken.wav" in refusal("data") and "folder of sounds" in refusal("data", "--target", "y")
    Path("data/a/broken.wav").unlink()
    clip = init("data")[0]["clip"]
    assert (clip["rate"], clip["seconds"]) == (16_000, 0.3)


RED, BLUE, BLACK = (255, 0, 0), (0, 0, 255), (0, 0, 0)


@pytest.mark.parametrize(
    ("masks", "classes", "ignore"),
    [
        ([striped([0, 255])], [0, 255], None),
        ([striped([0, 128, 255])], [0, 128, 255], None),
        ([striped([0, 1]), striped([2, 255])], 3, 255),
        ([striped([1, 2, 300], "uint16")], [1, 2, 300], None),
        ([with_palette([0, 1, 2], [BLACK, RED, BLUE])], 3, None),
        ([with_palette([0, 1], [BLUE, RED]), with_palette([0, 1], [RED, BLUE])], ["#0000ff", "#ff0000"], None),
        ([striped([BLACK]), striped([RED, (224, 224, 192)])], ["#000000", "#ff0000"], "#e0e0c0"),
    ],
)
def test_classes_come_from_the_masks(tmp_path, masks, classes, ignore):
    paths = [tmp_path / f"{n}.png" for n in range(len(masks))]
    for mask, path in zip(masks, paths, strict=True):
        mask.save(path)
    found, ignored = mask_classes(paths, [])
    assert (found if isinstance(found, int) else list(found.values()), ignored) == (classes, ignore)


@pytest.mark.parametrize("layout", ["data/{split}/{role}", "data/{role}/{split}", "data/{split}_{role}"])
def test_photos_and_masks_keep_their_splits(init, layout):
    photos, masks = (layout.replace("{role}", role) for role in ("images", "Annotations"))
    for split in ("train", "val", "test"):
        write_pairs(photos.format(split=split), split != "test" and masks.format(split=split))
    parts = init("data", "--test", photos.format(split="test"))[0]["parts"]
    assert (parts["classes"], parts["ignore"]) == (2, 255)
    assert masks.format(split="val") in spec() and f'test = paired(image="{photos.format(split="test")}")' in spec()


def test_bad_masks_are_one_line(refusal):
    write_pairs("data/image", "data/label")
    striped([0] * 200 + [*range(20, 250, 20)] + [255] * 200).save("data/label/0.png")
    assert "blurred" in refusal("data")
    for n in range(4):
        striped([0, 0, 0]).save(f"data/label/{n}.png")
    assert "Every pixel" in refusal("data")
    Path("data/label/0.png").unlink()
    assert "no partner" in refusal("data")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (PROSE, True),
        (PROSE.replace("\n", " "), True),
        ("My export\n" + "".join(f"{text}\tgood\n" for text in REVIEWS), False),
        ("".join(f'"{text}, and\nmore",good\n' for text in REVIEWS), False),
        ('{"text": "a", "y": "b"}\n' * 9, False),
        ("1 2 3\n" * 9, False),
    ],
    ids=range(6),
)
def test_a_txt_file_is_prose_or_a_table(tmp_path, text, expected):
    for encoding in ("utf-8", "utf-16"):
        (path := tmp_path / "a.txt").write_text(text, encoding=encoding)
        assert is_prose_file(str(path)) == expected


def test_prose_gives_a_character_model(init, refusal):
    Path("a.txt").write_text(PROSE[:80])
    assert "1,000 characters" in refusal("a.txt")
    Path("a.txt").write_text(PROSE)
    assert "looks like prose" in refusal("a.txt", "--target", "y")
    fields, _ = init("a.txt")
    assert fields["letters"]["vocabulary"] == len(set(PROSE)) + 2 and fields["next"]["word"] == "next_token"


@pytest.mark.parametrize(
    ("step", "rows", "back", "ahead"), [("h", 600, 168, 24), ("D", 200, 28, 7), ("MS", 200, 48, 12), ("MS", 50, 12, 6)]
)
def test_windows_follow_the_step_and_the_rows(init, step, rows, back, ahead):
    write(at=pd.date_range("2000-01-01", periods=rows, freq=step), a=np.sin(np.arange(rows)), b=np.arange(rows) / 7)
    fields, _ = init("t.csv", "--time", "at")
    assert (fields["history"]["steps"], fields["ahead"]["steps"]) == (back, ahead)
    assert fields["ahead"]["columns"] == ("a", "b") and "gaps" not in spec()


def write_shops():
    times = HOURS.delete(300).repeat(2)
    noise = np.random.RandomState(0).rand(len(times))
    write(at=times, heat=noise, shop=np.resize(["x", "y"], len(times)), sold=np.sin(times.hour * np.pi / 12))


def test_series_and_gaps_are_found(init):
    write_shops()
    fields, said = init("t.csv", "--time", "at", "--target", "sold")
    assert (
        'by="shop", gaps="skip"' in spec() and "gaps in time (2)" in said and fields["others"]["columns"] == ("heat",)
    )


@pytest.mark.full
def test_a_forecast_learns(init, project):
    write_shops()
    init("t.csv", "--time", "at", "--target", "sold")
    job = project('extends "mine.tpuspec"\ntrain {\nlength = 4 epochs\n}').train().infer()
    assert job.json("report")["mae"] < 0.1


def test_an_hour_in_a_column_of_its_own_is_pointed_out(init):
    write(n=range(len(HOURS)), day=HOURS.date, hr=HOURS.hour, sold=np.sin(np.arange(len(HOURS))))
    assert "join the two in one column, or use --time n" in init("t.csv", "--time", "day")[1]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (("--time", "nope"), "no column 'nope' for --time"),
        (("--time", "note"), "--time needs numbers, or times"),
        (("--time", "day"), "no columns tell their series apart"),
        (("--time", "uneven"), "too few filled rows at even steps"),
        (("--time", "at", "--target", "note"), "does not hold numbers"),
        (("--time", "at", "--target", "at"), "can't be both"),
        (("--time", "at", "--test", "t.csv"), "no use with --time"),
    ],
)
def test_a_bad_series_is_one_line(refusal, arguments, problem):
    write(at=HOURS[:120], day=HOURS[:120].date, uneven=ROWS**2, note="a", sold=ROWS / 7)
    assert problem in refusal("t.csv", *arguments)
