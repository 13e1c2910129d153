"""The PR2's right arm with its gripper closed, in SI. The base frame has x forward, y left and z up.

The geometry, limits and inertias are those of Willow Garage's URDF (pr2_description 1.13.1, BSD licence), and the
friction is the maker's factory target at 1.25 rad/s.
"""

from typing import NamedTuple

Vector = tuple[float, float, float]


class Joint(NamedTuple):
    """With the body that it moves. At an angle of 0, its frame is parallel to the one before."""

    origin: Vector  # in the frame before
    axis: int  # of x, y and z
    limits: tuple[float, float] | tuple[None, None]
    max_speed: float
    max_torque: float
    gear_ratio: float
    friction: float
    mass: float
    centre: Vector  # of mass
    moments: Vector  # of inertia about that: xx, yy, zz
    products: Vector  # the tensor's entries xy, xz, yz


TOOL = (0.18, 0.0, 0.0)  # in the last frame
JOINTS = (
    Joint(  # shoulder pan
        (0.0, -0.188, 0.0), 2, (-2.2854, 0.7146), 2.088, 30.0, 63.1552, 2.53, 25.799322,
        (-0.001201, 0.024513, -0.098231),
        (0.86617914248, 0.87421714893, 0.27353821674),
        (-0.06086507933, -0.12118061183, -0.05886609911),
    ),
    Joint(  # shoulder lift
        (0.1, 0.0, 0.0), 1, (-0.5236, 1.3963), 2.082, 30.0, 61.8948, 1.03, 2.74988,
        (0.02195, -0.02664, -0.03127),
        (0.02105584615, 0.02127223737, 0.01975753814),
        (0.00496704022, -0.00194808955, 0.0011042549),
    ),
    Joint(  # upper arm roll
        (0.0, 0.0, 0.0), 0, (-3.9, 0.8), 3.27, 30.0, 32.6525, 0.58, 6.11769,
        (0.210482274551342, -0.0159450307060345, -0.000196730792178093),
        (0.0254033403993903, 0.0892406080454655, 0.0906173796756241),
        (0.00409830423704773, -0.000704319494508973, -0.000179683400614121),
    ),
    Joint(  # elbow flex
        (0.4, 0.0, 0.0), 1, (-2.3213, 0.0), 3.3, 30.0, 36.1675, 0.8, 1.90327,
        (0.01014, 0.00032, -0.01211),
        (0.00346541989, 0.00441606455, 0.00359156824),
        (4.066825e-05, 0.00043171614, -3.968914e-05),
    ),
    Joint(  # forearm roll
        (0.0, 0.0, 0.0), 0, (None, None), 3.6, 30.0, 90.5143, 0.29, 2.68968,
        (0.180726952202492, -0.000163047500074358, -0.008583430593974),
        (0.0146843356760215, 0.0295333636662806, 0.0310133448282356),
        (5.53088640061866e-05, 0.000904461557418637, -1.33430101521072e-05),
    ),
    Joint(  # wrist flex
        (0.321, 0.0, 0.0), 1, (-2.18, 0.0), 3.078, 10.0, 60.1714, 0.43, 0.61402,
        (-0.00157, 0.0, -0.00075),
        (0.00065165722, 0.00019824443, 0.00064450498),
        (2.8864e-07, 3.03477e-06, -2.2645e-07),
    ),
    Joint(  # wrist roll
        (0.0, 0.0, 0.0), 0, (None, None), 3.6, 10.0, 60.1714, 0.54, 1.1346,
        (0.0845723581879076, 0.000198488189670369, -0.00100153816322933),
        (0.0129101233697554, 0.015208771268638, 0.0156602481270662),
        (-9.48582963099966e-06, -1.91799754395095e-05, 2.09251288741139e-06),
    ),
)  # fmt: skip
