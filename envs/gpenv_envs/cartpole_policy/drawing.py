"""A picture of one policy's roll-outs."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from gpenv.numerics import Array
from gpenv_envs.cartpole_policy import physics


def draw_roll_outs(figure: Figure, path: Array, length: float) -> None:
    """The cart where its pole leans most, and below it the position and the angle from every start."""
    panels = figure.subplot_mosaic("SS;PA", height_ratios=[3, 2])
    step, lane = np.unravel_index(np.argmax(abs(path[:, 2])), path[:, 2].shape)
    z, angle = path[step, 0, lane], path[step, 2, lane]
    fell = abs(angle) > physics.UPRIGHT
    scene, colour = panels["S"], "#c1121f" if fell else "#2a6f97"
    scene.axhline(-0.1 * length, color="grey")
    scene.add_patch(Rectangle((z - 0.25 * length, -0.1 * length), 0.5 * length, 0.2 * length, color="#495057"))
    scene.plot([z, z + length * np.sin(angle)], [0, length * np.cos(angle)], color=colour, linewidth=5)
    scene.set(xlim=(z - 2 * length, z + 2 * length), ylim=(-0.4 * length, 1.1 * length), aspect="equal", yticks=[])
    scene.set(title="The pole fell" if fell else f"Largest lean: {np.degrees(abs(angle)):.1f}°", xlabel="z (m)")
    scene.spines["left"].set_visible(False)
    time = physics.CONTROL_TIME * np.arange(1, len(path) + 1)
    for name, label, values in (("P", "z (cm)", 100 * path[:, 0]), ("A", "θ (degrees)", np.degrees(path[:, 2]))):
        panels[name].plot(time, values, color=colour, linewidth=0.7)
        panels[name].set(xlabel="time (s)", ylabel=label)
