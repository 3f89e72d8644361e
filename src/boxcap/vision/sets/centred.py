"""A control for `loc`: each box's content sits in the middle, so it keeps all but its position."""

from boxcap.vision.annotations import Annotations


class Features(Annotations):
    CENTRED = True
