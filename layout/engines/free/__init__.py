"""Unconstrained forces: no rows, no direction of flow, and straight edges."""

from .engine import FreeEngine

__all__ = ["FreeEngine"]
