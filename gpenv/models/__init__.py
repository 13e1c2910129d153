"""The contract of a model, models that are built from others, and the model file."""
