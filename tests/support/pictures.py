"""Read a diagram's SVG."""

from xml.etree import ElementTree


def fills(diagram):
    root = ElementTree.fromstring(diagram._repr_svg_())
    return {node.get("data-id"): node[1].get("fill") for node in root if node.get("data-id")}


def legend(diagram):
    """The texts of the legend, and its filled boxes' colours."""
    found = ElementTree.fromstring(diagram._repr_svg_()).find("*[@class='legend']")
    if found is None:
        return [], []
    return [text.text for text in found.findall("{*}text")], [box.get("fill") for box in found.findall("{*}rect")]
