"""The experiments of the thesis and of the survey, each beside its published figures."""
