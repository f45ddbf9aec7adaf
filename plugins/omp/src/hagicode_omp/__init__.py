"""The hagicode provider for OMP (Oh My Pi)."""

from hagicode_omp._options import OmpOptions

__all__ = ["OmpOptions"]
