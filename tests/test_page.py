"""The report in real browsers, on a generated experiment of coco-mini's size."""

import re
import shutil
import subprocess
from contextlib import closing

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

from benchmarks import page as generated
from boxcap.reporting.page import Attention
from boxcap.reporting.results import Run

HOSTILE = '</script><img src=x onerror="document.title=1"><!--'
MINUS = "\N{MINUS SIGN}"
LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 844}
OFFLINE_FIREFOX = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
}
# All of a node is on the screen, and nothing covers its middle.
IN_VIEW = """(node) => {
  const { top, bottom, left, right } = node.getClientRects()[0];
  const inside = top > -1 && left > -1 && bottom < innerHeight + 1 && right < innerWidth + 1;
  return inside && node.contains(document.elementFromPoint((left + right) / 2, (top + bottom) / 2));
}"""
expect.set_options(timeout=30_000)


def ciders(evidence, system):
    return evidence.scored[Run(system, 0), "test", "caption"].ciders


def captions(evidence, system):
    return evidence.results.captions[Run(system, 0), "test"]


@pytest.fixture(scope="module")
def evidence():
    made = generated.experiment()
    test = made.dataset["test"]
    test[1000].captions[0] = "A quokka and some quokkas."
    test[1001].captions[0] = "Two quokkas, not an antiquokka."
    captions(made, "nic")[1002]["caption"] = "a quokka"
    test[7].file, test[7].captions[0] = f"7{HOSTILE}", HOSTILE
    captions(made, "paper")[7]["caption"] = captions(made, "nic")[7]["caption"] = HOSTILE
    captions(made, "paper")[0]["caption"] = "a dog sleeps"
    ciders(made, "paper")[0], ciders(made, "nic")[0] = 148.47, 48.449
    return made


@pytest.fixture(scope="module")
def report(evidence, tmp_path_factory):
    attention = generated.attention_of(evidence)
    attention["paper"].weights[0][:2] = [[2, 4, 6, 10, 20, 58], [0, 100, 0, 0, 0, 0]]
    attention["soft-attention"].weights[0][0] = [0] * 9 + [70, 30] + [0] * 38
    return generated.write(tmp_path_factory.mktemp("report"), evidence, attention)


@pytest.fixture(scope="module")
def chromium():
    if not generated.find_chromium():
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright, closing(generated.launch_chromium(playwright)) as browser:
        yield browser


@pytest.fixture(scope="module")
def firefox():
    """Playwright drives only its own build of Firefox, so Selenium drives this one."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not (program and (driver := shutil.which("geckodriver"))):
        pytest.skip("needs Firefox and geckodriver on the PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program, True
    options.add_argument("-headless")
    for name, value in OFFLINE_FIREFOX.items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        yield browser


@pytest.fixture
def size():
    return LAPTOP


@pytest.fixture
def tab(chromium, size):
    """It fails the test on any error of the page's, or any request."""
    with closing(chromium.new_context(viewport=size, offline=True)) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
        yield page
    assert not faults


def in_view(locator):
    return locator.evaluate(IN_VIEW)


def files(tab):
    return tab.locator("#cards .file").all_text_contents()


def row(tab, system):
    return tab.locator(".card").first.locator(".row", has=tab.get_by_text(system, exact=True))


def choose(tab, **values):
    for name, value in values.items():
        field = tab.locator(f"#controls [name={name}]")
        field.fill(value) if name == "q" else field.select_option(value)


def test_the_first_screen_states_the_result(tab, report, evidence):
    tab.goto(report)
    assert tab.inner_text("h1") == "Image Captioning with Object Detection and Localization"
    assert "15 systems are scored here on the 1,088 test images" in tab.inner_text("#setting")
    means = {
        name: np.mean([evidence.scored[Run(name, n), "test", "caption"].ciders for n in range(3)])
        for name in generated.SYSTEMS
    }
    best, gaps = tab.locator(".finding").all_inner_texts()
    assert best.startswith(f"plus scores highest, with {means['plus']:.1f} CIDEr")
    better, worse = gaps.split(" are better than paper ")
    assert f"plus (+{means['plus'] - means['paper']:.1f})" in better
    assert f"deepvs ({MINUS}{means['paper'] - means['deepvs']:.1f})" in worse
    assert gaps.endswith("are worse. The other 5 gaps could be chance.")
    verdicts = tab.locator("#verdicts .verdict")
    assert verdicts.all_inner_texts() == [
        *("supported", "supported"),
        *("level", "supported"),
        "level",
        *("contradicted", "inconclusive"),
    ]
    assert all(map(in_view, [tab.locator("h1"), *tab.locator(".finding").all(), *verdicts.all()]))


def test_the_plot_and_table_show_the_numbers_and_each_system_has_its_line(tab, report, evidence):
    tab.goto(report)
    zero = tab.locator("#gaps .zero").first.bounding_box()["x"]
    scales = []
    for name in ("plus", "deepvs"):
        drawn = tab.locator("#gaps li", has_text=name).locator(".bar").bounding_box()
        _, low, high = evidence.test.gaps[name]
        scales += [(drawn["x"] - zero) / low, (drawn["x"] + drawn["width"] - zero) / high]
    assert scales == pytest.approx([scales[0]] * 4, rel=0.02)

    headings = tab.locator("#table1 thead th").all_inner_texts()
    assert headings[:4] == ["System", "CIDEr", "CIDEr 95% interval", "CIDEr gap to paper"]
    assert tab.locator("#table1 strong").count() == 7
    assert tab.locator("#table1 tr", has_text="plus").locator("strong").count() == 7
    assert "±" not in tab.locator("#table1 tr", has_text="a_b (not trained here)").inner_text()
    assert tab.locator("dt").all_inner_texts() == list(generated.SYSTEMS)
    assert len(set(tab.locator("dd").all_inner_texts())) == 15
    assert not re.search(r"\b(train|report|decode)\.[a-z]|beam-|width 4", tab.inner_text("main"))


def test_a_users_experiment_speaks_of_their_rows_and_baseline(tab, tmp_path):
    mine = {"decoder": "my_gru", "features": "regions", "options": {"depth": 2}}
    systems = {"a_b": generated.SYSTEMS["a_b"], "mine": (mine, 20)}
    evidence = generated.experiment(30, systems, [0], "files", baseline="mine")
    captions(evidence, "a_b").reverse()
    captions(evidence, "mine")[0]["caption"] = "一只猫"
    evidence.dataset["test"][3].captions[0] = "黑猫在睡觉"
    regions = np.tile([[0.1, 0.1, 0.5, 0.5], [0, 0, 1, 1]], (30, 1, 1))
    attention = {"mine": Attention(regions, [[[90, 10]] * 3] * 30)}
    tab.goto(generated.write(tmp_path, evidence, attention))
    assert "paper" not in tab.inner_text("body").partition("Previous")[0].lower()
    assert "with mine as its baseline" in tab.inner_text("header")
    assert re.match(
        r"a_b \(\+[\d.]+\) is better than mine", tab.locator(".finding").last.inner_text()
    )
    assert "The my_gru decoder, with depth 2, on regions features." in tab.inner_text("dl")
    assert tab.locator(".panels figcaption").all_inner_texts() == ["mine", "mine"]
    assert row(tab, "mine").locator(".word").all_inner_texts() == ["一", "只", "猫"]
    assert "一只猫" in row(tab, "mine").inner_text()
    assert captions(evidence, "a_b")[-1]["caption"] in row(tab, "a_b").inner_text()
    choose(tab, q="猫")
    assert files(tab) == ["test/000000.jpg", "test/000003.jpg"]


def test_search_finds_any_picture_by_its_name_or_a_word(tab, report):
    tab.goto(report)
    for values, found in [
        ({"q": "001087"}, [1087]),
        ({"q": "QUOKKA"}, [1000, 1001, 1002]),
        ({"q": '"quokka"'}, [1000, 1002]),
        ({"q": 'quokka "not an"'}, [1001]),
        ({"q": "uokka"}, []),
        ({"q": "(*["}, []),
        ({"q": "quokka", "in": "references"}, [1000, 1001]),
        ({"in": "a", "a": "nic"}, [1002]),
    ]:
        choose(tab, **values)
        assert files(tab) == [f"test/{n:06}.jpg" for n in found]
    assert tab.inner_text("#place") == "1 to 1 of 1 that match, out of 1,088"
    assert tab.locator("#cards mark").all_inner_texts() == ["quokka"]


def test_a_link_a_reload_and_back_restore_the_view(tab, report):
    def view():
        fields = tab.evaluate("[...new FormData(document.forms.controls).values()]")
        large = tab.locator("#large[open] .file").all_text_contents()
        return fields, files(tab), large, tab.locator("#cards .row").count()

    tab.goto(report)
    views = [view()]
    for act in (
        lambda: choose(tab, order="worst"),
        lambda: tab.locator("[name=q]").press_sequentially("man"),
        lambda: choose(tab, a="plus"),
        lambda: choose(tab, show="pair"),
        tab.locator("#list [data-turn='1']").last.click,
        tab.locator(".frame").nth(1).click,
    ):
        act()
        assert view() not in views
        views.append(view())
    link = tab.url
    tab.reload()
    assert view() == views[-1]
    for earlier in reversed(views[:-1]):
        tab.evaluate("new Promise((done) => { onpopstate = () => done(); history.back(); })")
        assert view() == earlier
    tab.goto("about:blank")
    tab.goto(link)
    assert view() == views[-1]


def test_a_link_outlives_the_menu_and_a_mistyped_one_shows_what_it_can(tab, report):
    tab.goto(f"{report}#gallery?q=quokka&a=gone&order=odd&page=99&picture=lost.jpg")
    assert len(files(tab)) == 3
    assert in_view(tab.locator("#cards .rank").first)
    tab.get_by_role("link", name="Systems").click()
    expect(tab.locator("#systems h2")).to_be_in_viewport()
    assert tab.url == f"{report}#systems?q=quokka"
    assert len(files(tab)) == 3


def test_a_new_order_starts_at_the_top_and_cards_show_what_they_are_sorted_by(
    tab, report, evidence
):
    tab.goto(report)
    assert tab.locator(".key").first.inner_text() == "paper: 148.5 CIDEr"
    assert row(tab, "nic").locator(".cider").inner_text() == "48.4"
    choose(tab, b="nic")
    paper, nic = (np.array(ciders(evidence, name)) for name in ("paper", "nic"))
    gap = paper - nic
    keys = {"best": -paper, "worst": paper, "ahead": -gap, "behind": gap, "differ": -abs(gap)}
    for order, key in keys.items():
        tab.locator(".card").nth(8).evaluate("(card) => card.scrollIntoView()")
        choose(tab, order=order)
        ranked = np.argsort(key)[:20]
        assert files(tab) == [evidence.dataset["test"][n].file for n in ranked]
        assert in_view(tab.locator(".rank").first)
        alone = order in ("best", "worst")
        said = f"{paper[ranked[0]]:.1f}" if alone else f"{gap[ranked[0]]:+.1f}".replace("-", MINUS)
        assert tab.locator(".key").first.inner_text().endswith(f": {said} CIDEr")
    tab.locator("#list [data-turn='1']").last.click()
    assert tab.locator(".rank").all_text_contents() == [f"#{n}" for n in range(21, 41)]
    assert in_view(tab.locator(".rank").first)


def test_a_picture_opens_large_with_labelled_masks_and_references(tab, report, evidence):
    tab.goto(report)
    small = tab.locator(".photo").first.bounding_box()
    tab.locator(".frame").first.press("Enter")
    large = tab.locator("#large")
    assert large.locator(".photo").bounding_box()["width"] > 1.4 * small["width"]
    labels = [text.strip() for text in large.locator(".mask").all_inner_texts()]
    assert labels == ["box 1", "box 2", "box 3", "box 4", "box 5", "whole"]
    references = list(evidence.dataset["test"][0].captions.values())
    assert large.locator(".references li").all_inner_texts() == references
    large.locator("[data-step='1']").click()
    assert large.locator(".file").inner_text() == "test/000001.jpg"
    tab.keyboard.press("Escape")
    expect(tab).to_have_url(f"{report}#gallery")
    expect(tab.locator(".frame").first).to_be_focused()


def test_a_word_shows_every_regions_weight_and_keeps_it(tab, report):
    def darkness(x, y):
        script = "(c, [x, y]) => c.getContext('2d').getImageData(x * c.width, y * c.height, 1, 1)"
        return card.locator(".veil").evaluate(f"{script}.data[3]", [x, y])

    tab.goto(report)
    card, words = tab.locator(".card").first, row(tab, "paper").locator(".word")
    weights = card.locator(".weight")
    words.first.click()
    words.nth(1).hover()
    expect(weights).to_have_text(["0%", "100%", "0%", "0%", "0%", "0%"])
    x0, y0, x1, y1 = generated.boxes_of(1)[0, 1]
    assert darkness((x0 + x1) / 2, (y0 + y1) / 2) == 0 < darkness(x0 / 2, y0 / 2)
    photo, box = card.locator(".photo").bounding_box(), card.locator(".box").nth(1).bounding_box()
    assert (box["x"] - photo["x"]) / photo["width"] == pytest.approx(x0, abs=0.01)
    assert box["height"] / photo["height"] == pytest.approx(y1 - y0, abs=0.01)

    tab.mouse.move(0, 0)
    tab.locator("[name=q]").focus()
    expect(weights).to_have_text(["2%", "4%", "6%", "10%", "20%", "58%"])
    assert "looks most at the whole image (58%)" in card.locator(".reading").inner_text()

    row(tab, "soft-attention").locator(".word").first.click()
    assert card.locator(".cell").all_inner_texts() == ["70", "30"]
    assert "row 2, column 3 (70%)" in card.locator(".reading").inner_text()
    assert darkness(2.5 / 7, 1.5 / 7) < darkness(3.5 / 7, 1.5 / 7) < darkness(0.5, 0.5)
    tab.keyboard.press("Escape")
    assert card.locator(".veil").count() == 0
    assert row(tab, "nic").locator(".remark").inner_text() == "(no attention)"
    assert row(tab, "a_b").locator(".remark").inner_text() == "(not trained here, no attention)"


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_the_keyboard_soon_reaches_the_tenth_card_and_never_loses_word_or_picture(tab, report):
    def press(key):
        tab.keyboard.press(key)
        tab.evaluate(generated.NEXT_FRAME)
        if (word := tab.locator(".word:focus")).count():
            assert in_view(word), key
            assert in_view(tab.locator(".card:focus-within .photo:has(.veil)")), key

    tab.goto(report)
    tab.locator(".frame").first.focus()
    for _ in range(19):  # The first ten cards hold every shape of picture.
        press("Tab")
    assert tab.locator(".card").nth(9).locator(".word:focus").count() == 1
    for key in [*["ArrowDown"] * 7, "End", "ArrowLeft"]:
        press(key)
    expect(tab.locator(".card").nth(9).locator(".word").nth(-2)).to_be_focused()
    for key in [*["Shift+Tab"] * 4, "Tab", "Tab", *["ArrowUp"] * 2]:
        press(key)


@pytest.mark.parametrize("size", [PHONE], ids=["phone"])
def test_a_phone_shows_readable_text_and_keeps_the_names_beside_the_scores(tab, report):
    tab.goto(report)
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
    heights = tab.locator("#dag text, .ticks span, .panels figcaption, #gaps .name").evaluate_all(
        "(nodes) => nodes.map((node) => node.getBoundingClientRect().height)"
    )
    assert min(heights) >= 12
    assert tab.locator("#dag text").all_text_contents() == list(generated.DAG)
    plus = tab.locator("#table1 tr", has_text="plus")
    plus.locator("th").evaluate("(name) => name.scrollIntoView({ block: 'center' })")
    assert in_view(plus.locator("td").first)
    plus.locator("td").last.evaluate("(cell) => cell.scrollIntoView({ block: 'center' })")
    assert in_view(plus.locator("td").last)
    assert in_view(plus.locator("th"))


def test_the_loss_plot_leaves_out_the_attention_penalty(tab, report):
    tab.goto(report)
    panels = tab.locator(".panels").last
    paper, grid = (
        panels.locator("figure", has_text=name)
        .first.locator(".own")
        .first.evaluate("(line) => line.getBBox().y")
        for name in ("paper", "soft-attention")
    )
    assert grid == pytest.approx(paper, abs=5)


def test_a4_holds_every_cell_of_table_1(tab, report, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext")
    tab.goto(report)
    rows = tab.locator("#table1 tbody tr").all_inner_texts()
    tab.pdf(path=tmp_path / "page.pdf", format="A4", page_ranges="1-2")
    text = subprocess.check_output(["pdftotext", "-raw", tmp_path / "page.pdf", "-"], text=True)
    assert len(rows) == 15
    for cells in rows:
        assert "".join(cells.split()) in "".join(text.split())


@pytest.mark.parametrize(("theme", "size"), [("light", LAPTOP), ("dark", PHONE)])
def test_axe_finds_no_fault_in_either_theme(tab, report, theme):
    tab.emulate_media(color_scheme=theme)
    tab.goto(f"{report}#gallery?q=quokka")
    background = tab.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (int(re.search(r"\d+", background)[0]) < 50) == (theme == "dark")
    for opened, context in {".word": "html", ".frame": "#large"}.items():
        tab.locator(opened).first.click()
        found = Axe().run(tab, context)
        assert found.violations_count == 0, found.generate_report()


def test_hostile_text_stays_text(tab, report):
    tab.goto(report)
    choose(tab, q="</script>")
    assert files(tab) == [f"7{HOSTILE}"]
    assert row(tab, "paper").locator(".caption").inner_text().strip() == HOSTILE
    assert tab.locator(".references li").last.inner_text() == HOSTILE
    tab.locator(".frame").click()
    tab.reload()
    assert tab.inner_text("#large .file") == f"7{HOSTILE}"
    assert tab.title() == "boxcap: generated"
    assert tab.locator("img:not([src^='data:'])").count() == 0


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_firefox_shows_the_result_and_searches_sorts_lights_and_goes_back(firefox, report, size):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def texts(selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((n) => n.textContent)"
        return firefox.execute_script(script, selector)

    def seen(selector):
        firefox.execute_script(f"return {generated.NEXT_FRAME}")
        return firefox.execute_script(f"return ({IN_VIEW})(arguments[0])", find(selector))

    firefox.browsing_context.set_viewport(context=firefox.current_window_handle, viewport=size)
    firefox.get("about:blank")
    firefox.get(report)
    assert texts(".finding")[0].startswith("plus scores highest")
    assert seen("#verdicts li:last-child .verdict")
    assert firefox.execute_script("return document.documentElement.scrollWidth") <= size["width"]

    find(".frame").send_keys(Keys.TAB)
    assert texts(".card:first-child .weight") == ["2%", "4%", "6%", "10%", "20%", "58%"]
    assert find(".photo img").get_property("naturalWidth") == 400
    for key in [*[Keys.DOWN] * 7, Keys.TAB * 2]:
        webdriver.ActionChains(firefox).send_keys(key).perform()
        assert seen(".word:focus")
        assert seen(".card:focus-within .photo:has(.veil)")
    assert texts("#cards .file")[7] == f"7{HOSTILE}"

    find("[name=q]").send_keys("quokka")
    found = [f"test/00100{n}.jpg" for n in range(3)]
    assert texts("#cards .file") == found
    Select(find("[name=order]")).select_by_value("worst")
    keys = [float(text.split()[1]) for text in texts(".key")]
    assert keys == sorted(keys)
    find(".frame").click()
    firefox.refresh()
    assert texts("#large .rank") == ["#1"]
    firefox.back()
    firefox.back()
    WebDriverWait(firefox, 30).until(lambda _: find("[name=order]").get_property("value") == "file")
    assert texts("#cards .file") == found
