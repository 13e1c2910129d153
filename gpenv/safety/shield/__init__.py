"""A Gymnasium wrapper that keeps any policy within a plant's limits."""
