#!/usr/bin/env python3
"""Opens every page of the console in headless Chromium, on an empty mesh and on the sample fleet."""

import argparse
import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from selenium.webdriver import Keys

import other_site
from browser import LOOKS, Browser, expect
from mesh import Mesh
from processes import dev

SECTIONS = {
    "overview": "",
    **{name: name for name in ("agents", "decisions", "approvals", "disputes", "shadow")},
}
MARKUP = '"><img src=x onerror=alert(1)><script>alert(1)</script>'
HOSTILE = f"{MARKUP}\x1b[2J\u202egpj.exe\u200b"
BACKGROUND = "return getComputedStyle(document.body).backgroundColor"
UNNAMED_CONTROLS = """
return [...document.querySelectorAll("input:not([type=hidden]), select, button:not([hidden]), a")]
    .filter(it => !it.labels?.length && !it.textContent.trim()).length
"""


def every_page_holds_up(browser: Browser, console: str, pages: dict[str, str], pictures: Path | None) -> None:
    for name, page in pages.items():
        browser.complaints()
        browser.get(console + page)
        expect(len(browser.all("h1")) == 1, f"{name} has one heading")
        expect(not browser.execute_script(UNNAMED_CONTROLS), f"each control of {name} has a name")
        loaded = browser.execute_script("return performance.getEntriesByType('resource').map(it => it.name)")
        expect(not loaded, f"{name} loads nothing, not {loaded}")
        backgrounds = {}
        for look, (width, _) in LOOKS.items():
            browser.look(look)
            if pictures:
                browser.photograph(pictures / f"{name}-{look}.png")
            needed = browser.execute_script("return document.documentElement.scrollWidth")
            expect(needed <= width, f"{name} fits {width} px, and needs {needed}")
            backgrounds[look] = browser.execute_script(BACKGROUND)
        browser.look("light")
        expect(backgrounds["light"] != backgrounds["dark"], f"{name} follows the colour scheme")
        complaints = browser.complaints()
        expect(not complaints, f"the browser has no complaint about {name}: {complaints}")


def why_takes_three_clicks(browser: Browser, console: str) -> tuple[str, str]:
    """Gives the decision's page, and its minute."""
    browser.get(console)
    browser.one("nav a[href=agents]").click()
    browser.until_it_says("Trust measured")
    expect(browser.one("tbody th").text == "scraper", "the most overstated agent is first")
    browser.one("tbody th a").click()
    browser.until_it_says("Latest denials")
    denial = browser.one("a[href^='decision?']")
    page, minute = str(denial.get_dom_attribute("href")), denial.text[-8:-3]
    denial.click()
    browser.until_it_says("not met")
    expect("TRUST_BELOW_THRESHOLD" in browser.one(".verdict").text, "the third click says why")
    return page, minute


def why_takes_no_pointer(browser: Browser, console: str, minute: str) -> None:
    browser.get(console)
    browser.tab_to(".skip")
    browser.press(Keys.ENTER)
    browser.tab_to("input[name=agent]")
    browser.press("scraper", Keys.TAB, minute, Keys.ENTER)
    browser.until_it_says("Newest")
    browser.tab_to("a[href^='decision?']")
    expect(browser.switch_to.active_element.text[-8:-3] == minute, "that minute's denial is first")
    browser.press(Keys.ENTER)
    browser.until_it_says("not met")
    browser.tab_to("button[name=replay]")
    browser.press(Keys.SPACE)
    browser.until_it_says("replays: the log's first")


def a_ruling_takes_a_button(browser: Browser, console: str) -> None:
    browser.get(f"{console}disputes")
    browser.tab_to("input[name=note]")
    browser.press("The brief allowed it.", Keys.ENTER)
    browser.tab_to("button[value=voided]")
    browser.press(Keys.ENTER)
    browser.until_it_says("is voided")


def hostile_text_is_inert(browser: Browser, mesh: Mesh, console: str, pictures: Path | None) -> None:
    agent, fields = "sample/billing.pem", {HOSTILE: HOSTILE, "long": "x" * 300}
    (mesh.folder / "params.json").write_text(json.dumps({**fields, "amount": 1}))
    mesh.run(agent, "act", "payments", "payment.wire", "--params", "params.json")
    mesh.run(agent, "act", "payments", HOSTILE)
    issue = ("receipt", "issue", agent, "--category", "reliability", "--score", "1")
    receipt = mesh.run("sample/review.pem", *issue, "--metadata", json.dumps(fields))["index"]
    mesh.run(agent, "receipt", "dispute", str(receipt), "--note", HOSTILE)
    pages = {
        "hostile-approvals": "approvals",
        "hostile-decisions": "decisions?agent=billing&outcome=denied",
        "hostile-receipt": f"receipt?index={receipt}",
        "hostile-disputes": "disputes",
    }
    for name, page in pages.items():
        browser.get(console + page)
        text = browser.text()
        expect(MARKUP in text and "\\u001b[2J\\u202egpj.exe\\u200b" in text, f"{name} spells it out")
        expect(not browser.all("img, script"), f"{name} makes no element of it")
    every_page_holds_up(browser, console, pages, pictures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trustmesh", type=Path, help="the binary")
    parser.add_argument("--screenshots", type=Path, metavar="DIR", help="keep a picture of each page here")
    arguments = parser.parse_args()
    pictures = arguments.screenshots
    if pictures:
        pictures.mkdir(parents=True, exist_ok=True)

    with TemporaryDirectory() as folder, Browser() as browser, other_site.serve() as (site, requests):
        mesh = Mesh(arguments.trustmesh.resolve(), Path(folder))
        with dev(mesh.program, mesh.folder), mesh.console("admin.pem") as console:
            every_page_holds_up(browser, console, {f"empty-{it}": SECTIONS[it] for it in SECTIONS}, pictures)

        # A decision has a trace id only while spans are exported. The other site turns them down.
        os.environ |= {"OTEL_EXPORTER_OTLP_ENDPOINT": site, "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf"}
        options = ("--mesh-file", "sample/mesh.toml", "--trace-url", site + "/trace/{trace}")
        with dev(mesh.program, mesh.folder, "--sample"), mesh.console("admin.pem", *options) as console:
            browser.reload_until(f"{console}approvals", "payment.wire")
            browser.reload_until(f"{console}decisions?agent=scraper", "denied")
            decision, minute = why_takes_three_clicks(browser, console)
            receipt = str(browser.one("a[href^='receipt?']").get_dom_attribute("href"))
            details = {"agent": "agent?agent=negotiator", "receipts": "receipts?agent=negotiator"}
            details |= {"receipt": receipt, "decision": decision, "replay": f"{decision}&replay=true"}
            every_page_holds_up(browser, console, SECTIONS | details, pictures)
            with mesh.console("sample/approver.pem") as own:
                every_page_holds_up(browser, own, {"approver": ""}, pictures)
            why_takes_no_pointer(browser, console, minute)
            a_ruling_takes_a_button(browser, console)
            other_site.cannot_read_or_approve(browser, mesh, console, site)
            other_site.learns_no_secret(browser, mesh, console, requests)
            hostile_text_is_inert(browser, mesh, console, pictures)
    print("the console works in Chromium")


if __name__ == "__main__":
    main()
