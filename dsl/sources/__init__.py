"""A module for each source: its word, what is known of it, and the call that reads it."""

from . import builtin, csv, folders, image_csv, image_folder, npz, paired, python, series, table, text_file, tfrecord
from .base import SourceKind

SOURCES: dict[str, SourceKind] = {
    "builtin": builtin.BuiltinSource(),
    "npz": npz.Npz(),
    "image_folder": image_folder.ImageFolder(),
    "image_csv": image_csv.ImageCsv(),
    "csv": csv.Csv(),
    "table": table.Table(),
    "folders": folders.Folders(),
    "paired": paired.Paired(),
    "text_file": text_file.TextFile(),
    "series": series.Series(),
    "tfrecord": tfrecord.TfRecord(),
    "python": python.Python(),
}
