"""`shards` and `mix` in the compiler and its commands, none of which reads the data."""

import json
from pathlib import Path

import pytest

import tpugen
from tests.specs import ROOT, codes, spec

FIELDS = 'input row = array("row", shape=(1,)); output y = label("label", classes=10)'
SHARDS = 'shards("a-*.tar")'
MIX = f'mix([{SHARDS}, table("b.csv")])'


def streamed(source, more="batch = 8", top=FIELDS, **sections):
    return spec(top, dataset=f"source = {source}; {more}", model="Dense(10)", **sections)


@pytest.mark.parametrize(
    ("source", "more", "message"),
    [
        (SHARDS, "validation = folds(3)", "shards have no folds"),
        (SHARDS, 'validation = split(0.1, by="order")', "shards are split by a hash, and not by order"),
        (MIX, "validation = split(0.1)", "a `mix` can't be split"),
        (MIX, "validation = folds(3)", "a `mix` can't be split"),
        ('shards("c.tar")', f"validation = {MIX}", "held-out rows count once each"),
        ('shards("c.tar")', f"test = {MIX}", "held-out rows count once each"),
        (f"mix([{SHARDS}])", "shuffle = true", "`mix` needs two sources or more"),
        (f"mix([{SHARDS}, {MIX}])", "shuffle = true", "`sources`"),
        (f"{MIX[:-1]}, weights=[1, 2, 3])", "shuffle = true", "`mix` has 2 sources, but 3 weights"),
        (f"{MIX[:-1]}, weights=[1, 0])", "shuffle = true", "`weights`"),
        (f"{MIX[:-1]}, weights=[1, -1])", "shuffle = true", "`weights`"),
    ],
)
def test_what_a_stream_cannot_do_is_refused(source, more, message):
    analysis = tpugen.check(text=streamed(source, f"{more}; batch = 8"))
    [problem] = analysis.diagnostics
    assert message in problem.message and not analysis.plan


@pytest.mark.parametrize("source", [SHARDS, MIX])
def test_plain_scripts_and_the_short_form_have_no_streams(source):
    assert codes(streamed(source, top=f'runtime = "none"; {FIELDS}')) == ["E313"]
    assert not tpugen.check(text=spec(dataset=f"source = {source}; shape = (1,); classes = 2; batch = 8")).plan


def test_params_reach_a_mix_s_paths_and_weights():
    top = f'param first = "a-*.tar"; param second = "b.csv"; param share = 3.0; {FIELDS}'
    script = tpugen.build(text=streamed("mix([shards(first), table(second)], weights=[share, 1])", top=top))["train.py"]
    for code in ('Shards(params["first"])', 'TableRows(params["second"])', '[params["share"], 1]'):
        assert code in script


@pytest.mark.parametrize("source", ['shards("gs://b/a-*.tfrecord")', 'mix([table("b.csv"), shards("gs://b/*.tar")])'])
def test_a_bucket_s_shards_need_gcsfs_and_no_tensorflow(source):
    needed = tpugen.build(text=streamed(source, strategy='backend = "jax"'))["requirements.txt"]
    assert "\ngcsfs" in needed and "\npyarrow" in needed and "tensorflow" not in needed


def test_the_commands_take_a_mix(cli):
    Path("old.tpuspec").write_text(streamed(MIX))
    Path("new.tpuspec").write_text(streamed(f"{MIX[:-1]}, weights=[3, 1])"))
    cli("fmt", "old.tpuspec", "new.tpuspec")
    assert 'mix(sources=[shards(glob="a-*.tar", id=none), table(' in cli("explain", "new.tpuspec")
    assert "a run resumes: no (data)" in cli("diff", "old.tpuspec", "new.tpuspec")
    cli("build", "--notebook", "new.tpuspec")
    assert "mix_sources(" in json.dumps(json.loads(Path("generated/new/train.ipynb").read_text())["cells"])


def test_the_imagenet_example_is_resnet_50(cli):
    """torchvision documents this count for its `resnet50`."""
    assert "25,557,032 are trainable" in cli("explain", ROOT / "specs/imagenet.tpuspec")
