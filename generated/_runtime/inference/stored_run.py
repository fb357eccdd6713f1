"""What training left behind: weights, params, and what was learned from the data."""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

import keras

from ..backend.files import reading, write_json
from ..fields.base import Fields
from ..flags import InferenceFlags, Params
from ..model.weights import load_weights
from ..record import RECORD_ADVICE, Record, Spec, read_record

# A run's weights fit a script only where these parts of the fingerprint are the same.
PARTS_THAT_FIT = ("model", "preprocessing")
# Learned anew from other data, these would change the predictions in silence.
IRREPLACEABLE = ("mean", "deviation", "fill")


class StoredRun:
    def __init__(
        self, flags: InferenceFlags, spec: Spec, params: Params | None = None
    ) -> None:
        """`params` are the defaults. The run's own values win, and flags over those."""
        self.flags, self.spec, self.folder = flags, spec, flags.run
        self.params: Params = {}
        if params:
            stored = self.record.get("params", {})
            self.params = {**params, **stored, **flags.given_params}

    @functools.cached_property
    def record(self) -> Record:
        """That of the folder which the weights are in, or else of `--run`."""
        weights = self.flags.weights
        beside_weights = read_record(os.path.dirname(weights)) if weights else {}
        return beside_weights or read_record(self.folder)

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def require_fitting(self) -> None:
        folder = self.folder
        if not self.record:
            sys.exit(f"There is no run in {folder}: train, or pass --run or --weights.")
        for part in PARTS_THAT_FIT:
            if part not in self.record["fingerprint"]:
                problem = f"The fingerprint in {self.path('run.json')} has no {part!r}"
                sys.exit(f"{problem}. {RECORD_ADVICE}")
            if self.record["fingerprint"][part] != self.spec.fingerprint[part]:
                problem = f"The {part} has changed since {folder} was trained"
                sys.exit(f"{problem}: train again, or pass --weights.")

    def load_model(
        self,
        build_model: Callable[[], keras.Model],
        name: str | None,
        custom_objects: dict[str, Any] | None = None,
        always_builds: bool = False,
    ) -> keras.Model:
        """`name` is the run's weights file. `--weights` may give a whole other model."""
        path = self.flags.weights
        if path and not (path.endswith(".weights.h5") or always_builds):
            with reading(path) as local:
                return keras.models.load_model(local, custom_objects, compile=False)
        if not path:
            if not name:
                sys.exit("The spec saves no weights: pass --weights.")
            self.require_fitting()
            path = self.path(name)
        model = build_model()
        load_weights(model, path, "Restore it, or pass --weights with another file.")
        return model

    def teach(self, fields: Fields) -> bool:
        """Give the fields what they learned in training. False if they need the data."""
        if fields.unlearned():
            fields.learned.update(self.record.get("learned", {}))
        lost = [lesson for lesson in fields.unlearned() if lesson in IRREPLACEABLE]
        if lost and not self.flags.weights:
            problem = f"{self.path('run.json')} has no {lost[0]!r} under 'learned'"
            sys.exit(f"{problem}. {RECORD_ADVICE}")
        return not fields.unlearned()

    def write_report(self, report: dict[str, Any]) -> None:
        write_json(self.folder, "report.json", report)
