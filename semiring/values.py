"""The values that an expectation, or a semiring of one's own, takes for each cell beside its log weight."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from semiring.errors import SemiringError
from semiring.language.axes import as_array
from semiring.language.packing import Packed


def components_of(
    given: Mapping[str, ArrayLike], shapes: Mapping[str, tuple[int, ...]], any_objects: bool
) -> tuple[list[dict[str, np.ndarray]], bool]:
    """(for each component, contiguous arrays shaped like the inputs; whether there was an axis of components)."""
    arrays, sizes = {}, set()
    for name, value in given.items():
        plain, shape = Packed.values_of(value), shapes[name]
        array = np.asarray(plain) if any_objects else as_array(name, plain)
        components = array.shape[-1:] if array.ndim == len(shape) + 1 else ()
        sizes.add(components)
        try:
            arrays[name] = np.broadcast_to(array if components else array[..., None], shape + (components or (1,)))
        except ValueError:
            raise SemiringError(f"the values for {name} must have its shape, {shape}, but have {array.shape}") from None
    if len(sizes) > 1:
        raise SemiringError("vector values must have the same last axis for every input")
    vector = sizes.pop() if sizes else ()

    def component(array: np.ndarray, k: int) -> np.ndarray:
        return np.asarray(array[..., k], np.float64 if array.dtype.kind in "fiub" else object, order="C")

    planes = [{name: component(array, k) for name, array in arrays.items()} for k in range(math.prod(vector))]
    return planes, bool(vector)
