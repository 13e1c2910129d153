import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gpenv
from gpenv.control import Reference, random_reference, shape_reference


def planar(q):
    return np.array([np.cos(q.cumsum()).sum(), np.sin(q.cumsum()).sum()])


def test_a_random_motion_starts_at_rest_fills_its_box_and_follows_its_seed():
    reference = random_reference([-1, 2], [0, 6], 300, 0.01, seed=3)
    shares = (reference.q - [-1, 2]) / [1, 4]
    assert len(reference) == 30_000 and shares.min() >= 0 and shares.max() <= 1 and np.ptp(shares, axis=0).min() > 0.8
    assert_allclose([shares[0] - 0.5, reference.qd[0]], 0, atol=1e-3)
    assert_allclose(reference.q[0] + 0.01 * reference.qd.cumsum(axis=0), reference.q, atol=0.03)
    assert_array_equal(reference.q, random_reference([-1, 2], [0, 6], 300, 0.01, seed=3).q)


@pytest.mark.parametrize(("shape", "extent"), [("circle", [2, 2]), ("eight", [2, 1]), ("star", [1.902, 1.809])])
def test_any_robots_tool_draws_the_shape_from_rest(shape, extent):
    reference = shape_reference(shape, planar, [0.3, 1.0, 1.0], radius=0.2, lap=4, dt=0.01)
    path = np.array([planar(q) for q in reference.q[100:]])
    assert_allclose(np.ptp(path, axis=0), 0.2 * np.array(extent), atol=1e-3)
    assert_allclose(path[0], path[-1], atol=0.01)
    assert abs(reference.qd[0]).max() < 1e-3 and abs(np.diff(reference.qdd, axis=0)).max() < 1


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Reference(np.zeros((4, 2)), np.zeros((4, 2)), np.zeros((3, 2)), 0.01), "shapes"),
        (lambda: Reference([np.nan], [0], [0], 0.01), "NaN"),
        (lambda: Reference([0], [0], [0], 0), "dt must be above 0"),
        (lambda: random_reference([1], [0], 1, 0.01), "low not above high"),
        (lambda: shape_reference("circle", planar, [0.3, 1.0], 1.0, 4, 0.01), "out of reach"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(mistake, message):
    with pytest.raises(gpenv.GpenvError, match=message):
        mistake()
