"""What a generated scene shows, and the words that say so."""

import random
import re
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

NAMES = {
    "cat": ("a cat", "a tabby cat"),
    "cup": ("a cup", "a cup of coffee"),
    "astronaut": ("an astronaut", "a smiling astronaut"),
    "photographer": ("a photographer", "a photographer in a coat"),
    "motorcycle": ("a motorcycle", "a red motorcycle"),
}
# For each axis: how to say that something comes first, and that it comes later.
_RELATIONS = {
    "row": (("to the left of", "on the left of"), ("to the right of", "on the right of")),
    "column": (("above", "on top of"), ("below", "under")),
}
_OPENINGS = ("", "", "", "there is ", "a picture of ")
_OBJECT = re.compile(rf"\b({'|'.join(NAMES)})\b")


class Layout(NamedTuple):
    axis: str
    objects: Sequence[str]  # from left to right, or from top to bottom


def layouts(count: int) -> list[Layout]:
    return [Layout(axis, order) for axis in _RELATIONS for order in permutations(NAMES, count)]


def describe(layout: Layout, rng: random.Random) -> str:
    backwards = rng.random() < 0.4
    first, *others = (rng.choice(NAMES[name]) for name in layout.objects[:: -1 if backwards else 1])
    relation = rng.choice(_RELATIONS[layout.axis][backwards])
    return f"{rng.choice(_OPENINGS)}{first} {relation} {' and '.join(others)}"


def states_relation(caption: str, layout: Layout) -> bool:
    """Whether the first two objects that a caption names are there, and related as it says."""
    named = list(_OBJECT.finditer(caption))[:2]
    if len({match[0] for match in named} & set(layout.objects)) < 2:
        return False
    first, second = (layout.objects.index(match[0]) for match in named)
    between = caption[named[0].end() : named[1].start()]
    return any(f" {phrase} " in between for phrase in _RELATIONS[layout.axis][first > second])
