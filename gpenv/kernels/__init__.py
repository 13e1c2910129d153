"""Covariance and mean functions, their algebra and their gradients."""

from gpenv.kernels.algebra import Kernel, Product, Sum
from gpenv.kernels.custom import Custom
from gpenv.kernels.expansion import Expansion
from gpenv.kernels.means import Mean
from gpenv.kernels.priors import LogNormal
from gpenv.kernels.standard import (
    SE,
    After,
    Before,
    CentredPeriodic,
    Constant,
    Linear,
    Matern12,
    Matern32,
    Matern52,
    NeuralNetwork,
    Periodic,
    RationalQuadratic,
    Wendland,
    White,
)
from gpenv.kernels.text import parse
from gpenv.kernels.variance import Variance

__all__ = [
    "SE", "After", "Before", "CentredPeriodic", "Constant", "Custom", "Expansion", "Kernel", "Linear", "LogNormal",
    "Matern12", "Matern32", "Matern52", "Mean", "NeuralNetwork", "Periodic", "Product", "RationalQuadratic", "Sum",
    "Variance", "Wendland", "White", "parse",
]  # fmt: skip
