"""Models for use outside Python: as C99 that needs no allocation and only libm, as an FMU, or in CasADi."""
