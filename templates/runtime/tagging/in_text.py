"""What the outputs that point into a text share."""

import functools

from ..examples.examples import Examples, Values
from ..fields.text import Text
from ..fields.whole_output import WholeOutput
from .token_places import TokenPlaces


class InText(WholeOutput):
    of: str  # the text input

    @property
    def text(self) -> Text:
        field = self.peers[self.of]
        assert isinstance(field, Text)
        return field

    @functools.cached_property
    def places(self) -> TokenPlaces:
        return TokenPlaces(self.text)

    def view(self, examples: Examples) -> Examples:
        return examples.of(self.name, self.of)

    def encode_with_gaps(self, examples: Examples) -> Values:
        """Reading has checked them, as it knows their rows."""
        return examples.y
