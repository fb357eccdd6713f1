"""One row of Adult at a time: over HTTP, and by `predict`."""

import contextlib
import functools
import http.client
import io
import json
import os
import socket
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd

from tpugen.cli import main as command_line

from .measure import ROOT, built, interleaved, process, report, seconds

_EARLIER = "c4dc915e0c31c9ef42fd6f2568113b0f520e1a93"  # a release from before `predict` was tuned
_ROWS, _TURNS, _LOAD_SECONDS = 200, 7, 600
# It takes clean rows alone, and checks nothing.
_BARE_APP = """
import json, sys
import numpy as np, onnxruntime, uvicorn
from fastapi import FastAPI
session, app = onnxruntime.InferenceSession("runs/adult/model.onnx"), FastAPI()
ports = [(own["name"], own["column"], own["dtype"]) for own in json.load(open("runs/adult/export.json"))["inputs"]]
@app.post("/predict")
def predict(body: dict):
    feeds = {
        name: np.array([str(row[column]) for row in body["rows"]], object) if dtype == "string"
        else np.array([row[column] for row in body["rows"]], dtype)
        for name, column, dtype in ports
    }
    shares, classes = session.run(None, feeds)
    return {"predictions": [{"prediction": name, "probability": float(own[1])} for name, own in zip(classes, shares)]}
uvicorn.run(app, port=int(sys.argv[-1]), log_level="error")
"""
_TIMING_PREDICT = """
import contextlib, io, json, runpy, statistics, sys, time
with contextlib.redirect_stdout(io.StringIO()):
    trained, times = runpy.run_path(sys.argv[1])["load"](), []
    for row in json.load(open("rows.json"))[:60]:
        began = time.perf_counter()
        trained.predict([row])
        times.append(time.perf_counter() - began)
print(1000 * statistics.median(times))
"""


def _adult(more: str = "") -> tuple[str, list[Any]]:
    """The spec from `init`, for one epoch, and some rows to predict."""
    folder = Path(os.environ["TPUGEN_DATA"], "adult")
    with contextlib.redirect_stdout(io.StringIO()):
        command_line(["init", "first", "--from", str(folder / "train.csv")], standalone_mode=False)
    rows = pd.read_csv(folder / "test.csv", nrows=_ROWS).drop(columns="target").to_json(orient="records")
    Path("rows.json").write_text(rows)
    changes = "train {;length = 1 epoch;schedule = none;early_stopping = none;};dataset {;test = none;};infer {;report = none;}"
    return 'extends "first.tpuspec"\n' + f"{changes};{more}".replace(";", "\n"), json.loads(rows)


@contextlib.contextmanager
def _server(*command: str) -> Iterator[tuple[http.client.HTTPConnection, int]]:
    """A connection to it, and its process's id."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*command, "--port", str(port)], stderr=subprocess.DEVNULL) as running:
        try:
            connection = http.client.HTTPConnection("127.0.0.1", port)
            while running.poll() is None and not connection.sock:
                time.sleep(0.2)
                with contextlib.suppress(ConnectionError):
                    connection.connect()
            connection.close()  # it opens again when it is used, as the server closes an idle one
            yield connection, running.pid
        finally:
            running.terminate()


def _ask(connection: http.client.HTTPConnection, rows: list[Any]) -> Any:
    connection.request("POST", "/predict", json.dumps({"rows": rows}).encode(), {"Content-Type": "application/json"})
    return json.load(connection.getresponse())["predictions"]


def service_row() -> None:
    text, rows = _adult('save {;export = ["onnx", "service"];}')
    process(sys.executable, built("adult", text))

    def timer(connection: http.client.HTTPConnection) -> Callable[[], float]:
        return lambda: 1000 * median(seconds(functools.partial(_ask, connection, [row])) for row in rows)

    with (
        _server(sys.executable, "runs/adult/service/app.py") as (ours, _),
        _server(sys.executable, "-c", _BARE_APP) as (bare, _),
    ):
        if [own["prediction"] for own in _ask(ours, rows)] != [own["prediction"] for own in _ask(bare, rows)]:
            raise SystemExit("The two servers answer differently.")
        found = interleaved({"service": timer(ours), "bare handler": timer(bare)}, _TURNS)
    report("a row over HTTP", found, [("service", "bare handler")], "ms")


def predict_row() -> None:
    text, _ = _adult()
    process(sys.executable, train := built("adult", text))
    archive = subprocess.run(
        ["git", "archive", _EARLIER, "dsl", "templates"], cwd=ROOT, capture_output=True, check=True
    )
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall("earlier", filter="data")
    Path("earlier/dsl").rename("earlier/tpugen")
    Path("earlier/templates").rename("earlier/tpugen/templates")
    # It knows no test split and no baselines, which the spec's last lines turn off.
    lines = Path("first.tpuspec").read_text().splitlines(keepends=True)
    Path("earlier/first.tpuspec").write_text(
        "".join(own for own in lines if not own.startswith(("  test =", "  report =")))
    )
    Path("earlier/adult.tpuspec").write_text(text)
    Path("earlier/rows.json").write_text(Path("rows.json").read_text())
    for command in (["-m", "tpugen", "build", "adult.tpuspec"], ["generated/adult/train.py"]):
        subprocess.run([sys.executable, *command], cwd="earlier", capture_output=True, check=True)

    def timer(script: object, folder: str) -> Callable[[], float]:
        command = [sys.executable, "-c", _TIMING_PREDICT, str(script)]
        return lambda: float(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)

    timers = {
        "c4dc915": timer("generated/adult/infer.py", "earlier"),
        "tpugen": timer(train.with_name("infer.py"), "."),
    }
    report("`predict` of one row", interleaved(timers, 3), [("c4dc915", "tpugen")], "ms")


def table_job() -> None:
    """The whole `tpugen run` of the spec from `init`, without its baselines."""
    _adult()
    spec = Path("first.tpuspec")
    spec.write_text(spec.read_text().replace(', "baselines"', ""))
    commands = {"tpugen run": ("-m", "tpugen", "run", spec, "--", "--fresh"), "import keras": ("-c", "import keras")}
    os.environ["KERAS_BACKEND"] = "tensorflow"
    timers = {
        name: functools.partial(lambda own: process(sys.executable, *own)[0], own) for name, own in commands.items()
    }
    report("Adult from `init`", interleaved(timers, 3), [("tpugen run", "import keras")])


def service_load() -> None:
    """Ten minutes of four clients, in an environment of the service's own requirements."""
    text, rows = _adult('save {;export = ["service"];}')
    process(sys.executable, built("adult", text))
    process(sys.executable, "-m", "venv", "own")
    subprocess.run(
        ["own/bin/pip", "install", "--quiet", "--requirement", "runs/adult/service/requirements.txt"], check=True
    )
    with _server("own/bin/python", "runs/adult/service/app.py") as (first, pid), ThreadPoolExecutor(4) as clients:
        end = time.monotonic() + _LOAD_SECONDS

        def keep_asking(size: int) -> int:
            connection, count = http.client.HTTPConnection(first.host, first.port), 0
            while time.monotonic() < end:
                some = [
                    rows[(count + at) % _ROWS] | {"occupation": f"new {size} {count}", "age": None}
                    for at in range(size)
                ]
                count += len(_ask(connection, some)) // size
                time.sleep(0.02)
            return count

        counts, megabytes = [clients.submit(keep_asking, size) for size in (1, 1, 8, 64)], []
        for _ in range(10):
            time.sleep(_LOAD_SECONDS / 10)
            megabytes.append(
                int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") // 2**20
            )
        print(
            f"| service under load | {sum(own.result() for own in counts):,} requests | | | MB each minute: {megabytes} |"
        )
