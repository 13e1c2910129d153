"""A dynamic model made of a static one, on lags or on filters."""
