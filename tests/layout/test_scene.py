import json
import re

import pytest

import flowscope as fs
from flowscope import Scene, render
from flowscope.graph import ReadError
from flowscope.layout.text import fit, text_width
from support import FIXTURES


def test_a_scene_survives_its_file(cifar):
    scene = fs.draw(cifar, depth=2).scene
    text = scene.to_json()
    assert Scene.from_json(text) == scene
    assert Scene.from_json(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()) == scene
    assert not re.search(r"\d\.\d{3}", text)
    assert list(json.loads(text)) == [
        "format",
        "version",
        "width",
        "height",
        "nodes",
        "icons",
        "edges",
        "labels",
        "stripped",
    ]


def test_version_1_opens_whole():
    """This fixture stands for the files that users have stored. Never regenerate it."""
    text = (FIXTURES / "scene_v1.json").read_text(encoding="utf-8")
    stored, reread = json.loads(text), json.loads(Scene.from_json(text).to_json())
    for key in ("nodes", "icons", "edges", "labels"):
        assert stored[key]
        assert all(was.items() <= now.items() for was, now in zip(stored[key], reread[key], strict=True))
    assert [reread[key] for key in ("width", "height", "stripped")] == [
        stored[key] for key in ("width", "height", "stripped")
    ]
    assert render.to_svg(Scene.from_json(text)).count("data-id") == len(stored["nodes"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": "flowscope-scene", "version": 2}', "version 2"),
        ('{"format": "flowscope-scene", "version": 1}', "lacks the key"),
        ('{"format": "flowscope-sc', "truncated"),
        ("[]", "not a scene"),
    ],
)
def test_other_files_are_refused(text, cause):
    with pytest.raises(ReadError, match=cause):
        Scene.from_json(text)


def test_the_fixed_metrics_are_never_narrower_than_the_font():
    from matplotlib.font_manager import findfont, get_font

    font = get_font(findfont("DejaVu Sans"))
    font.set_size(1000, 72)
    for char in [*map(chr, range(32, 127)), *"×…ößЖωé"]:
        assert text_width(char, 1000) >= font.load_char(ord(char)).linearHoriAdvance / 65536 - 1, char


def test_a_long_name_is_cut_in_the_middle():
    text, width = fit("a_very_long_name_" * 9 + "42", 10, 100)
    assert re.fullmatch("a_very.*….*_42", text)
    assert 90 < width <= 100
