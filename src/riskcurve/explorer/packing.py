"""Arrays in a form that a page can hold. `unpack` in templates/common.js reads them back."""

import base64
import zlib
from typing import Any

import numpy as np

from riskcurve._types import Floats

_MOST_STEPS = np.iinfo(np.int16).max


def packed(values: Floats, resolution: float | None = None) -> dict[str, Any]:
    """`values`, compressed. They stay float32 or float64, unless rounded to a `resolution`.

    Rounded values are clipped to 16 bits, and each is stored as its difference from the one before,
    which for smooth curves compresses far better.
    """
    flat = values.ravel()
    if resolution is not None:
        steps = np.clip(np.rint(flat / resolution), -_MOST_STEPS, _MOST_STEPS).astype(np.int16)
        flat = np.diff(steps, prepend=np.int16(0))
    content = flat.astype(flat.dtype.newbyteorder("<")).tobytes()
    return {
        "shape": values.shape,
        "type": flat.dtype.name,
        "resolution": resolution,
        "bytes": base64.b64encode(zlib.compress(content)).decode(),
    }
