"""The HTML page, in a real browser."""

import os
from shutil import which

import pytest

MARKUP = "</script><img src=x onerror=document.title=1><!--"
FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)


@pytest.fixture
def browser(tmp_path):
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (which("chromium") and which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = ["no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in [*FLAGS.split(), *as_root, "window-size=1400,900", f"user-data-dir={tmp_path / 'profile'}"]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(which("chromedriver"))) as browser:
        yield browser


@pytest.mark.slow
def test_a_thousand_runs_with_markup(run, browser, tmp_path):
    def find(selector):
        return browser.find_elements("css selector", selector)

    policy = "rules: [{id: <b>once</b>, at_most: {call: write, times: 1}}, {id: close-up, ltl: G(open -> F close)}]"
    write = {"tool": "write", "args": {"path": MARKUP}, "result": MARKUP}
    runs = [[{"tool": "open"}] if index % 10 == 0 else [write] for index in range(999)]
    runs += [{"id": MARKUP, "trace": [write, {"tool": MARKUP}, write, {"tool": "open"}]}, {MARKUP: []}]
    run("check", runs, "--html", "page.html", "--quiet", policy=policy)
    browser.get((tmp_path / "page.html").as_uri())

    assert "101 of 1,000 (10%) runs break a rule" in find("#totals")[0].text
    assert "not a known trace format" in find("#bad")[0].text
    assert find("#name")[0].text == f"{MARKUP}: score 0.000"
    steps = find("#timeline li")
    assert [step.get_attribute("class") for step in steps] == ["shown", "", "broke", "shown"]
    assert steps[2].text.splitlines() == ["breaks <b>once</b>", f"#2 write(path='{MARKUP}')", MARKUP]
    for _ in range(4):
        find("#more")[0].click()
    assert len(find("#runs tbody tr")) == 1000
    find("#runs tbody button")[-1].click()
    assert find("#name")[0].text == "run 999: score 1.000"
    find("#filter option")[2].click()
    assert len(find("#runs tbody tr")) == 101
    find("#search")[0].send_keys("run 991")
    assert len(find("#runs tbody tr")) == 1
    assert not find("img, th b")
    assert browser.get_log("browser") == []


@pytest.mark.slow
def test_comparing_models(run, browser, tmp_path):
    def texts(selector):
        return [element.text for element in browser.find_elements("css selector", selector)]

    runs = [
        {"model": MARKUP, "trace": [{"tool": "open"}]},
        {"model": "idle", "trace": []},
        {"model": "idle", "trace": []},
    ]
    run("check", runs, "--html", "page.html", "--by", "model")
    browser.get((tmp_path / "page.html").as_uri())

    assert texts("#groups tbody td") == [
        MARKUP,
        "1",
        "0",
        "1 of 1 (100%)",
        "0.750",
        "-",
        "idle",
        "2",
        "2",
        "0 of 0",
        "-",
        "-",
    ]
    browser.find_elements("css selector", "#groups tbody button")[1].click()
    assert texts("#runs tbody td:nth-child(2)") == ["no calls", "no calls"]
    browser.find_elements("css selector", "#by option")[3].click()
    assert texts("#groups tbody td")[:3] == [".", "3", "2"]
    assert len(texts("#runs tbody tr")) == 3
    assert browser.get_log("browser") == []
