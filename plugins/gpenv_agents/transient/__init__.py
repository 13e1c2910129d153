"""Safe exploration of dynamic plants, by trajectories through the phase space of inputs and their rates."""
