"""Raising a kernel's variance to what the centres can carry.

The variational evidence pays for all variance that the centres leave unexplained, so a search with few centres ends
with too small a variance for many. For fixed centres the variance only scales V, so no pass over the rows is needed.
"""

import contextlib
from dataclasses import replace

import numpy as np

from gpenv.numerics import linalg
from gpenv_models.sparse.projection import Projection

_FACTORS = (4, 16, 64)


def amplified(projection: Projection) -> Projection:
    """With as many times the variance as raise the plain evidence."""
    prior, best = projection.prior, projection
    if np.any(projection.rows.noise != prior.noise_variance):  # a white part of the kernel would change the noise too
        return projection
    identity = np.eye(len(projection.centres))
    gram = linalg.triangular_product(projection.inner_factor, projection.inner_factor.T.copy()) - identity
    with contextlib.suppress(np.linalg.LinAlgError):  # rounding error has outgrown the noise
        for factor in _FACTORS:
            stronger = replace(
                projection,
                prior=prior._replace(kernel=prior.kernel.amplified(factor)),
                factor=factor**0.5 * projection.factor,
                inner_factor=linalg.cholesky(identity + factor * gram),
                moments=factor**0.5 * projection.moments,
            )
            if not stronger.log_evidence > best.log_evidence:
                break
            best = stronger
    return best
