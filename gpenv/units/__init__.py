"""Units as benches write them. pint converts, and what it does not know or may misread is refused."""

from gpenv.units.converting import SAME, Conversion, conversion, conversion_of, converted, is_stated, is_time

__all__ = ["SAME", "Conversion", "conversion", "conversion_of", "converted", "is_stated", "is_time"]
