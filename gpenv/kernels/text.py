"""Kernels as text, for the command line and for files. The text is parsed, never run."""

import ast

from gpenv import checks
from gpenv.errors import GpenvError, unknown
from gpenv.kernels import standard
from gpenv.kernels.algebra import MOST_FACTORS, Kernel, require_standard_formula
from gpenv.kernels.factor import Factor

MOST_CHARACTERS = 500_000
_STANDARD = {name: kind for name, kind in vars(standard).items() if hasattr(kind, "kind") and issubclass(kind, Factor)}


def parse(text: str | Kernel) -> Kernel:
    """The kernel that text such as "Linear + SE(lengthscale=2) * Periodic(period=1)" describes."""
    if isinstance(text, Kernel):
        require_standard_formula(text)
        return text
    if isinstance(text, str) and len(text) > MOST_CHARACTERS:
        raise GpenvError(f"This kernel's text passes the limit of {MOST_CHARACTERS:,} characters. Give a simpler one.")
    try:
        return _build(ast.parse(text.strip(), mode="eval").body)
    except GpenvError:
        raise
    except (MemoryError, RecursionError):  # how Python's parser refuses what is nested too deeply
        raise GpenvError(
            f"This kernel passes the limit of {MOST_FACTORS} standard kernels. Give a simpler one."
        ) from None
    except (AttributeError, SyntaxError, TypeError, ValueError):
        raise GpenvError(
            f"{text!r} is not a kernel. Give one such as gpenv.kernels.SE(), or text such as "
            "'Linear + SE(lengthscale=2)'."
        ) from None


def _build(node: ast.expr) -> Kernel:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            return _build(left) + _build(right)
        case ast.BinOp(left, ast.Mult(), right):
            return _build(left) * _build(right)
        case ast.Name():
            return _build(ast.Call(node, [], []))
        case ast.Call(ast.Name(name), arguments, keywords):
            if name not in _STANDARD:
                raise unknown("kernel", name, _STANDARD)
            options = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in keywords}
            checks.options(name, _STANDARD[name], options)
            kernel: Kernel = _STANDARD[name](*map(ast.literal_eval, arguments), **options)
            return kernel
    raise SyntaxError
