"""Reading a source as a script of the short form does, without building one."""

from tpugen.templates.runtime.fields.collection import Fields
from tpugen.templates.runtime.fields.label import Label
from tpugen.templates.runtime.fields.photo import Photo
from tpugen.templates.runtime.fields.raw_number import RawNumber
from tpugen.templates.runtime.fields.table_row import TableRow
from tpugen.templates.runtime.loading.reading import read_fields
from tpugen.templates.runtime.sources.table import TableRows


def read_csv(path, numbers=(), categories=None, target=None, id=None, allow_missing=False, form=None):
    """A target that is a list is numbers, and one name is labels."""
    output = Label(2, column=target) if isinstance(target, str) else RawNumber(None, column=target or [])
    fields = Fields(input=TableRow(numbers, categories, missing=0.0 if allow_missing else None), output=output)
    return read_fields(TableRows(str(path), id, form), fields, "needed" if target else "unread")


def read_photos(rows, shape):
    return read_fields(rows, Fields(input=Photo("file", shape)))
