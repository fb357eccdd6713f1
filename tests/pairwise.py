"""Picks a few cases that, between them, hold every pair of choices.

The search is slow, so its result is stored. After changing a matrix's axes, run `python -m tests.pairwise`.
"""

import json
import random
from itertools import combinations, product

from tests.specs import ROOT


def pairs_of(axes):
    return [((a, x), (b, y)) for a, b in combinations(axes, 2) for x, y in product(axes[a], axes[b])]


def covering(axes, is_accepted):
    """The accepted cases, then one for each pair that no accepted case was found to hold."""
    dice, accepted, refused = random.Random(0), [], []
    left = set(pairs_of(axes))
    for pair in pairs_of(axes):
        if pair not in left:
            continue
        candidates = [{name: dice.choice(values) for name, values in axes.items()} | dict(pair) for _ in range(60)]
        candidates.sort(key=lambda case: -len(left.intersection(combinations(case.items(), 2))))
        case = next(filter(is_accepted, candidates), None)
        (accepted if case else refused).append(case or candidates[0])
        left -= set(combinations(case.items(), 2)) if case else {pair}
    return accepted, refused


def path_of(matrix):
    return ROOT / f"{matrix.__name__.replace('.', '/')}.json"


def store_cases(matrix):
    """A case is a digit for each axis: the place of its choice."""
    groups = covering(matrix.AXES, lambda case: matrix.checked(case).plan)
    places = [
        ["".join(str(matrix.AXES[axis].index(case[axis])) for axis in case) for case in group] for group in groups
    ]
    path_of(matrix).write_text(json.dumps(dict(zip(("accepted", "refused"), places, strict=True)), indent=1) + "\n")


def stored_cases(matrix, verdict="accepted"):
    return [
        {axis: choices[int(digit)] for (axis, choices), digit in zip(matrix.AXES.items(), places, strict=True)}
        for places in json.loads(path_of(matrix).read_text())[verdict]
    ]


if __name__ == "__main__":
    from tests import matrix, matrix_of_fields, matrix_of_plain, matrix_of_wholes

    store_cases(matrix)
    store_cases(matrix_of_fields)
    store_cases(matrix_of_plain)
    store_cases(matrix_of_wholes)
