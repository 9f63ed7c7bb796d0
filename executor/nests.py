"""Lists, tuples and dicts nested in each other, as fetches and loop variables come."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any


def mapped(function: Callable[[Any], Any], nest: Any) -> Any:
    """The same nest, with the function applied to each leaf."""
    if isinstance(nest, list):
        return [mapped(function, item) for item in nest]
    if isinstance(nest, tuple):
        return getattr(nest, "_make", tuple)([mapped(function, item) for item in nest])
    if isinstance(nest, dict):
        items = {key: mapped(function, item) for key, item in nest.items()}
        return items if hasattr(nest, "default_factory") else type(nest)(items)
    return function(nest)


def leaves(nest: Any) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, nest)
    return found


def packed(like: Any, values: Iterable[Any]) -> Any:
    """A nest like another, with these leaves."""
    remaining = iter(values)
    return mapped(lambda _: next(remaining), like)


def leaves_like(like: Any, nest: Any) -> list[Any]:
    """What `nest` has in the place of each leaf of `like`. Lists and tuples count as alike."""
    if isinstance(like, Mapping):
        if not isinstance(nest, Mapping) or like.keys() != nest.keys():
            raise ValueError(f"expected a dict with the keys {list(like)}")
        return [leaf for key in like for leaf in leaves_like(like[key], nest[key])]
    if isinstance(like, list | tuple):
        if not isinstance(nest, list | tuple) or len(like) != len(nest):
            raise ValueError(f"expected a list of {len(like)} values")
        return [leaf for pair in zip(like, nest, strict=True) for leaf in leaves_like(*pair)]
    return [nest]
