import numpy as np

import gpenv


def test_sobol_puts_one_point_in_each_stratum_and_follows_its_seed(parabola):
    def inputs(seed):
        env = parabola()
        return gpenv.run(env, gpenv.make_agent("sobol", env.plant, budget=16, seed=seed)).inputs[:, 0]

    assert sorted(np.floor((inputs(0) + 3) / 6 * 16)) == list(range(16))
    assert np.array_equal(inputs(0), inputs(0)) and not np.array_equal(inputs(0), inputs(1))
