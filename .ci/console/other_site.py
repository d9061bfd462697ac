"""A second site on loopback, which the user has open in the same browser as the console."""

from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from selenium.webdriver import Keys

from browser import Browser, eventually, expect
from mesh import Mesh

READ = """
const [url, done] = arguments;
fetch(url).then(response => response.text()).then(done, () => done(null));
"""
FRAME = """
const [url, done] = arguments;
document.body.append(Object.assign(document.createElement("iframe"), {src: url, onload: () => done()}));
"""
POST = """
const [action, fields] = arguments;
const form = Object.assign(document.createElement("form"), {action, method: "post"});
for (const [name, value] of fields) form.append(Object.assign(document.createElement("input"), {name, value}));
document.body.append(form);
form.submit();
"""


@contextmanager
def serve() -> Iterator[tuple[str, list[str]]]:
    """Gives the site's address, and every request that it has had."""
    requests: list[str] = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            requests.append(f"{self.path}\n{self.headers}")
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<!doctype html><body>Another site")

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def cannot_read_or_approve(browser: Browser, mesh: Mesh, console: str, site: str) -> None:
    """It is handed the secret and the form, which a real one would not have."""
    inbox = f"{console}approvals"
    browser.get(inbox)
    hidden = browser.all("main section:first-of-type input")
    fields = [(it.get_attribute("name"), it.get_attribute("value")) for it in hidden] + [("approved", "true")]
    decision = int(str(dict(fields)["decision"]))

    def waits() -> bool:
        return any(request["decision"] == decision for request in mesh.waiting())

    for origin in (site, site.replace("127.0.0.1", "localhost")):
        browser.get(origin)
        expect(browser.execute_async_script(READ, origin), "the site can read itself")
        expect(browser.execute_async_script(READ, inbox) is None, "it cannot read the console")
        browser.execute_async_script(FRAME, inbox)
        browser.switch_to.frame(0)
        expect("Approv" not in browser.text(), "it cannot frame the console")
        browser.switch_to.default_content()
        browser.execute_script(POST, inbox, fields)
        browser.until_it_says("only from its own pages")
    browser.get(inbox.replace("127.0.0.1", "rebound.test"))
    browser.until_it_says("answers only as")
    expect(waits(), "the request still waits")

    browser.get(inbox)
    browser.tab_to(f"#request-{decision} button[value=true]")
    browser.press(Keys.ENTER)
    browser.until_it_says(f"Approved decision {decision}")
    eventually("the same form, from the console's page and by keyboard, approves", lambda: not waits())


def learns_no_secret(browser: Browser, mesh: Mesh, console: str, requests: list[str]) -> None:
    """The site is also the console's trace viewer."""
    denial = mesh.run("admin.pem", "decisions", "--verdict", "deny", "--limit", "1")["decisions"][0]["index"]
    trace = mesh.run("admin.pem", "explain", str(denial))["traceId"]
    browser.get(f"{console}decision?index={denial}")
    browser.one("a[rel=noreferrer]").click()
    browser.until_it_says("Another site")
    expect(any(it.startswith(f"/trace/{trace}\n") for it in requests), "the link leads to the trace")
    secret = console.split("/")[-2]
    expect(not any(secret in it or "cookie:" in it.lower() for it in requests), "no secret is sent to it")
