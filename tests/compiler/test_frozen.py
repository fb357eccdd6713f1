"""`frozen` gives what `dataclass(frozen=True)` does."""

import copy
import dataclasses

import pytest

from tpugen.frozen import frozen


@pytest.mark.parametrize("decorator", [frozen, dataclasses.dataclass(frozen=True)])
def test_a_record_compares_by_value_and_can_t_be_changed(decorator):
    @decorator
    class Pair:
        first: int
        second: int = 2

    pair = Pair(1)
    assert pair == copy.deepcopy(pair) == dataclasses.replace(Pair(0), first=1) != Pair(1, 3)
    assert hash(pair) == hash(Pair(1, 2)) and repr(pair).endswith("Pair(first=1, second=2)")
    for name in ("first", "second", "third"):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(pair, name, 5)
        with pytest.raises(dataclasses.FrozenInstanceError):
            delattr(pair, name)
