"""Names for the fields that are called after a column."""

import keyword
import re
import unicodedata

from ..kinds import KINDS
from ..language.sections import RESERVED_NAMES, SECTIONS
from ..language.words import WORDS

_LONGEST = 30
_OF_THE_LANGUAGE = "let param extends repeat block true false none classes shape id x loss python ops"
_FUNCTIONS = "min max len range round abs int float sum sqrt zip enumerate reversed preprocess_input"
_OF_THE_DRAFT = "photo measures kinds exact_kinds features bent look filters clip backbone"
_TAKEN = {*keyword.kwlist, *RESERVED_NAMES, *SECTIONS, *WORDS, *KINDS}
_TAKEN |= {*_OF_THE_LANGUAGE.split(), *_FUNCTIONS.split(), *_OF_THE_DRAFT.split()}
# Keras names layers so, and "val_" starts validation's figures.
_CLASHING = re.compile(
    r"(batch_normalization|dense|einsum_dense|dropout|flatten|concatenate|embedding|reshape|conv2d|max_pooling2d|global_\w+_pooling1d)(_\d+)?|val(_.*)?"
)


class FieldNames:
    def __init__(self) -> None:
        self._taken = set(_TAKEN)

    def new(self, column: str, role: str) -> str:
        """`role`, such as "target", goes before a name that can't stand alone."""
        plain = unicodedata.normalize("NFKD", column).encode("ascii", "ignore").decode()
        words = re.findall(r"[a-z\d]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower())
        stem = "_".join(words)[:_LONGEST].rstrip("_")
        if not stem[:1].isalpha() or stem in _TAKEN or _CLASHING.fullmatch(stem):
            stem = f"{role}_{stem}".rstrip("_")
        name, number = stem, 1
        while name in self._taken:
            name = f"{stem}_{(number := number + 1)}"
        self._taken.add(name)
        return name
