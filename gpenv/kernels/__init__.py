"""Covariance and mean functions, their algebra and their gradients."""

from gpenv.kernels.algebra import Kernel, Product, Sum
from gpenv.kernels.expansion import Expansion
from gpenv.kernels.means import Mean
from gpenv.kernels.priors import LogNormal
from gpenv.kernels.standard import (
    SE,
    Constant,
    Linear,
    Matern12,
    Matern32,
    Matern52,
    NeuralNetwork,
    Periodic,
    RationalQuadratic,
    White,
)
from gpenv.kernels.text import parse

__all__ = [
    "SE", "Constant", "Expansion", "Kernel", "Linear", "LogNormal", "Matern12", "Matern32", "Matern52", "Mean",
    "NeuralNetwork", "Periodic", "Product", "RationalQuadratic", "Sum", "White", "parse",
]  # fmt: skip
