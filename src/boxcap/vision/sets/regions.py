"""The paper's `obj` and `loc`, and two cheap stand-ins for them that come from the detector."""

import numpy as np

from boxcap.vision.annotations import Annotations, append_slot


class Features(Annotations):
    PARTS = (*Annotations.PARTS, "detector", "geometry")

    def encode(self, frames: np.ndarray, detections: np.ndarray) -> dict[str, np.ndarray]:
        fields = super().encode(frames, detections)
        vectors = detections["vectors"]  # zero in empty slots
        count = detections["present"].sum(1, keepdims=True).clip(min=1)
        fields["detector"] = append_slot(vectors, vectors.sum(1, dtype=np.float32) / count)
        # Jin et al. 2015: the centre, the width, the height and the share of the area.
        start, end = fields["boxes"][..., :2], fields["boxes"][..., 2:]
        size = end - start
        geometry = [(start + end) / 2, size, size.prod(-1, keepdims=True)]
        fields["geometry"] = np.concatenate(geometry, -1).astype(np.float16)
        return fields
