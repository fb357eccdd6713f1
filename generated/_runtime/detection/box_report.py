"""boxes.png: some photos under their true boxes and their predicted ones."""

import numpy as np
from matplotlib.figure import Figure

from ..io.ledger import writing
from ..predict.predictor import Predictor, Scores
from .box_pictures import with_boxes_drawn
from .box_reading import TrueBoxes
from .boxes import Boxes

SHOWN_PHOTOS = 4


def report_boxes(predictor: Predictor, folder: str) -> Scores:
    [output] = (
        own for own in predictor.fields.outputs.values() if isinstance(own, Boxes)
    )
    examples, found = predictor.examples, predictor.predictions[output.name]
    photos, stored = examples.inputs[output.of], np.asarray(
        examples.targets[output.name]
    )
    rows = np.unique(np.linspace(0, len(examples) - 1, SHOWN_PHOTOS).astype(int))
    figure = Figure(figsize=(10, 4 * len(rows)), layout="constrained")
    for row, panels in zip(
        rows, figure.subplots(len(rows), 2, squeeze=False), strict=True
    ):
        true = TrueBoxes.from_rows(stored[row])
        titles = [(kind, output.names[kind]) for kind in true.classes]
        pictures = {
            "true": with_boxes_drawn(
                photos[row : row + 1], true.form, true.corners, titles
            ),
            "predicted": output.drawn(found[row], photos, row),
        }
        for axes, (title, picture) in zip(panels, pictures.items(), strict=True):
            axes.imshow(picture)
            axes.set_title(title)
            axes.set_axis_off()
    if predictor.backend.is_chief:
        with writing(folder, "boxes.png") as path:
            figure.savefig(path)
    return {}
