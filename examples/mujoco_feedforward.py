"""Learn the feed-forward of a MuJoCo robot, under a feedback law of your own."""

import gymnasium
import mujoco
import numpy as np

import gpenv

SECONDS, SIZE = 200, 200  # of random motion to learn from, and points for each joint

ARM = """
<mujoco>
  <option timestep="0.005" integrator="implicitfast"/>
  <default><joint axis="0 1 0" damping="0.4" armature="0.05"/><geom type="capsule" size="0.03"/></default>
  <worldbody><body>
    <joint name="shoulder"/><geom fromto="0 0 0 0.4 0 0"/>
    <body pos="0.4 0 0">
      <joint name="elbow"/><geom fromto="0 0 0 0.3 0 0"/><site name="tool" pos="0.3 0 0"/>
    </body>
  </body></worldbody>
  <actuator><motor joint="shoulder"/><motor joint="elbow"/></actuator>
</mujoco>"""


class Arm(gymnasium.Env):
    """All that `track` needs: torques as the action, positions and speeds as the observation, and a reset to q."""

    action_space = gymnasium.spaces.Box(-30, 30, (2,), np.float64)
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (4,), np.float64)

    def __init__(self):
        self.model = mujoco.MjModel.from_xml_string(ARM)
        self.data, self.posed, self.dt = mujoco.MjData(self.model), mujoco.MjData(self.model), self.model.opt.timestep

    def reset(self, *, seed=None, options=None):
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos = options["q"]
        return np.append(self.data.qpos, self.data.qvel), {}

    def step(self, action):
        self.data.ctrl = action
        mujoco.mj_step(self.model, self.data)
        return np.append(self.data.qpos, self.data.qvel), 0.0, False, False, {}

    def tool_at(self, q):
        self.posed.qpos = q
        mujoco.mj_kinematics(self.model, self.posed)
        return self.posed.site("tool").xpos[[0, 2]]


def soft(k, q, qd, reference):
    """A PD law whose pull levels off, so that a large error gives no large torque."""
    return 12 * np.tanh(3 * (reference.q[k] - q)) + 3 * (reference.qd[k] - qd)


env, control = Arm(), gpenv.control
motion = control.random_reference([-1.6, -0.3], [1.2, 2.7], SECONDS, env.dt, seed=0)
X, Y = control.track(env, motion, controller=soft).dataset()
learned = gpenv.MultiOutput("dtc-me", size=SIZE, sample=300).fit(X[::10], Y[::10])

shapes = {
    name: control.shape_reference(name, env.tool_at, [-0.4, 1.4], 0.08, 4.0, env.dt) for name in ("circle", "star")
}
print(control.compare(env, {"learned": learned}, references=shapes, tool=env.tool_at, controller=soft))
