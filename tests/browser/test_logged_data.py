import math

import pytest

from support.logs import append, scalar, training_run
from support.pages import HOSTILE
from support.serving import served


@pytest.fixture
def address(tmp_path):
    training_run(tmp_path / "fast", 8.0)
    training_run(tmp_path / "slow", 1.0)
    with served(tmp_path, is_log=True) as address:
        yield address


def test_scalars_overlay_runs_smooth_and_zoom(address, page, expect):
    page.goto(f"{address}#scalars")
    row = page.locator(".fs-readout tr", has_text="slow").locator("td")
    expect(page.locator(".fs-smooth")).to_have_count(2)
    last = f"{16 * (1 - 2 / 64) ** 22:.4g}"
    expect(row.nth(1)).to_have_text(last)
    expect(row.nth(2)).not_to_have_text(last)
    page.get_by_label("Smoothing").fill("0")
    expect(row).to_have_text(["slow", last, last, "11"])
    box = page.locator(".fs-chart").bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + 50)
    expect(row).to_have_text(["slow", "16", "16", "0"])
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 3, box["y"] + 50)
    page.mouse.up()
    page.mouse.move(0, 0)
    expect(row.nth(3)).to_have_text("3")
    page.locator(".fs-chart").dblclick()
    page.get_by_label("fast").uncheck()
    expect(page.locator(".fs-smooth")).to_have_count(1)
    expect(row.nth(3)).to_have_text("11")


def test_histograms_images_and_audio(address, page, expect):
    page.goto(address)
    page.get_by_role("tab", name="Histograms").click()
    expect(page.locator(".fs-ridge")).to_have_count(24)
    page.get_by_role("tab", name="Audio").click()
    expect(page.locator("audio").first).to_have_js_property("duration", 0.16)
    page.get_by_role("tab", name="Images").click()
    expect(page.locator("img").first).to_have_js_property("naturalWidth", 8)
    page.get_by_label("Step", exact=True).first.fill("4")
    expect(page.locator(".fs-images label")).to_have_text(["step 4", "step 11"])


def test_a_log_icon_shows_its_data(address, viewer, expect):
    viewer.open(address).stage.locator(".icon.log text", has_text="loss").click()
    expect(viewer.card.locator(".fs-smooth")).to_have_count(2)
    viewer.find("model/picture")
    expect(viewer.card.locator("img").first).to_have_js_property("naturalWidth", 8)


def test_events_appear_while_they_are_written(tmp_path, page, expect):
    with served(tmp_path, is_log=True) as address:
        page.goto(address)
        expect(page.get_by_role("status")).to_have_text("Nothing has been logged yet.")
        append(tmp_path / "broken", scalar(0, 5), b"not a record at all")
        for step, value in enumerate([2, math.nan, 3]):
            append(tmp_path / "live", scalar(step, value))
            expect(page.locator(".fs-readout tr", has_text="live").locator("td").nth(1)).to_have_text(
                str(value).replace("nan", "NaN")
            )
        expect(page.locator(".fs-readout tr", has_text="broken")).to_contain_text("5")
        expect(page.locator(".fs-runs")).to_contain_text("is damaged")


def test_hostile_runs_and_tags_stay_text(tmp_path, page, expect):
    for name in HOSTILE:
        append(tmp_path / name, scalar(0, 1, name))
    with served(tmp_path, is_log=True) as address:
        page.goto(address)
        for name in HOSTILE:
            page.get_by_label("Filter tags").fill(name)
            expect(page.locator("figcaption b")).to_have_text(name)
            expect(page.locator(".fs-readout td").first).to_have_text(name)
        assert not page.locator("img").count()


def test_each_graph_keeps_its_view(address, viewer, page):
    choice = viewer.open(address).page.get_by_label("Graph", exact=True)
    first = choice.input_value()
    viewer.click("gradients", count=2)
    for name in sorted(["fast:graph", "slow:graph"], key=first.__eq__):
        choice.select_option(name)
        assert ("gradients" in viewer.settled().ids(".open")) == (name == first)


def test_ticks_are_round_and_tell_close_values_apart(tmp_path, page, expect):
    append(tmp_path, *(scalar(10**9 + step, 1 + step * 1e-7, "close") for step in range(50)))
    append(tmp_path, *(scalar(step, 30 * 0.8**step, "falling") for step in range(55)))
    append(tmp_path, *(scalar(step, 30 * 0.9**step, "gentle") for step in range(35)))
    append(
        tmp_path, *(scalar(step, math.sin(step / 900) + 2 if step % 10 else math.nan, "nan") for step in range(9000))
    )
    with served(tmp_path, is_log=True) as address:
        page.goto(address)
        expect(page.locator(".fs-smooth")).to_have_count(4)
        ticks = page.locator(".fs-grid").first.locator("text").all_text_contents()
        assert len(set(ticks)) == len(ticks) > 5
        page.get_by_label("Log scale").check()
        falling, gentle = (page.locator(".fs-grid").nth(at).locator("[text-anchor=end]") for at in (1, 2))
        expect(falling).to_have_text(["0.001", "0.01", "0.1", "1", "10"])
        expect(gentle).to_have_text(["1", "2", "5", "10", "20"])
