"""Exact counts of derivations. One that a float cannot hold is put together from its remainders by many moduli."""

import math
from typing import Any

import numpy as np

from semiring.engine import formulas
from semiring.engine.algebra import built_in
from semiring.engine.batch import Batch
from semiring.engine.execution import execute
from semiring.engine.passes import Pass
from semiring.semirings import Counting, Real

EXACT_INTEGERS = 2**53
_GREATEST_MODULUS = 2**27 - 1  # so the product of two remainders is exact


class _Remainders(Counting):
    """Of the least size, so some are negative. The modulus is the batch's `parameter`."""

    def plus(self, a: Any, b: Any) -> Any:
        return _reduced(a + b)

    def times(self, a: Any, b: Any) -> Any:
        return _reduced(a * b)


def _reduced(number: Any) -> Any:
    return number - np.rint(number * (1 / formulas.parameter())) * formulas.parameter()


def counts_of(batch: Batch) -> list[int]:
    rough = execute(batch, Pass(built_in(Counting))).goals[:, 0]
    if (rough < EXACT_INTEGERS).all():
        return rough.astype(np.int64).tolist()
    allowed = batch.with_arrays({name: np.where(batch.arrays[name] > -np.inf, 0, -np.inf) for name in batch.weights})
    log_counts = execute(allowed, Pass(built_in(Real), relative=True)).goals[:, 0]
    counts, product, modulus = [0] * len(rough), 1, _GREATEST_MODULUS
    while (unsettled := log_counts + 1 > math.log(product)).any():
        while math.gcd(product, modulus) > 1:
            modulus -= 2
        allowed.parameter, inverse = modulus, pow(product, -1, modulus)
        members = unsettled.reshape(batch.layout.size, -1).any(axis=1)
        remainders = execute(allowed, Pass(built_in(_Remainders)), only=members).goals[:, 0].astype(np.int64).tolist()
        for owner in np.flatnonzero(unsettled).tolist():  # Garner's form of the Chinese remainder theorem
            counts[owner] += (remainders[owner] - counts[owner]) * inverse % modulus * product
        product *= modulus
    return counts
