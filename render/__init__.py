"""Draw a scene. A `Diagram` does this for you; use these for a scene from `layout.place` or from a file."""

from .files import save, to_svg
from .picture import Style

__all__ = ["Style", "save", "to_svg"]
