"""Every view, over HTTPS and under a proxy's prefix, of a vhost that has its own database and is on another server."""

from contextlib import ExitStack

import pytest

from harness import Fixture
from support import accounts
from support.browser import MARKUP, PHONE, WIDE
from support.front import running_haproxy, self_signed
from support.nodes import owner_of
from support.ports import free_port
from support.server import Server
from support.waiting import wait_until

VHOST, NAME = "shop/é", MARKUP + "x" * 150

# The texts whose contrast with what lies behind them is under 4.5 to 1, and the controls that have no name.
UNREADABLE = """
const paper = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
function lightness(colours) {
  for (paper.fillStyle of colours) paper.fillRect(0, 0, 1, 1);
  const [r, g, b] = [...paper.getImageData(0, 0, 1, 1).data].map(value => ((value / 255 + 0.055) / 1.055) ** 2.4);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
}
const behind = element => element ? [...behind(element.parentElement), getComputedStyle(element).backgroundColor] : [];
const hasText = element => [...element.childNodes].some(node => node.nodeType === Node.TEXT_NODE && node.data.trim());
return [...document.querySelectorAll("body *")].filter(each => each.checkVisibility()).filter(each => {
  if (each.matches("input, select, textarea")) return !each.labels.length && !each.ariaLabel;
  const style = getComputedStyle(each), ink = each instanceof SVGElement ? style.fill : style.color;
  const ratio = hasText(each) ? lightness([...behind(each), ink]) / lightness(behind(each)) : Infinity;
  return Math.max(ratio, 1 / ratio) < 4.5;
}).map(each => each.outerHTML);
"""


@pytest.fixture(scope="module")
def estate(template, shared_database, tmp_path_factory):
    """The page's URL, a client of the vhost, and a server."""
    folder = tmp_path_factory.mktemp("estate")
    pem, https, front = self_signed(folder), free_port(), free_port()
    with ExitStack() as stack:
        own = stack.enter_context(template.clone())
        owner = stack.enter_context(Server(shared_database.conninfo)).start()
        accounts.change(owner, "PUT", "vhosts", VHOST, database=own.conninfo)
        owner_of(VHOST, owner)
        t = Fixture(url=accounts.url_of(owner, vhost=VHOST))
        stack.callback(t.conn.drop)
        t.bind(t.queue(name=NAME), t.exchange(name=NAME), NAME)
        t.put(NAME, MARKUP, "second")
        stack.enter_context(Server(shared_database.conninfo, "--https", f"127.0.0.1:{https}",
                                   "--tls-cert", pem, "--tls-key", pem)).start()
        stack.enter_context(running_haproxy(folder, (
            f" mode http\nlisten page\n bind 127.0.0.1:{front} ssl crt {pem}\n"
            " http-request deny unless { path_beg /tools/mq/ }\n http-request replace-path /tools/mq(/.*) \\1\n"
            f" server broker 127.0.0.1:{https} ssl verify none\n"), [front]))
        yield f"https://127.0.0.1:{front}/tools/mq/", t, owner


def sections(browser):
    return browser.driver.execute_script("return [...document.querySelectorAll('#menu a')].map(each => [each.hash.slice(2)])")


def visit(browser, *path):
    browser.go(*path)
    browser.refresh()
    assert browser.texts("#banner, #absent, main img, main b") == [], path
    assert browser.texts("h1"), path


def test_every_view_loads_is_readable_and_fits_a_phone(browser, estate):
    browser.open(estate[0])
    queue, exchange = ["queues", VHOST, NAME], ["exchanges", VHOST, NAME]
    for path in [*sections(browser), queue, *([*queue, tab] for tab in ("messages", "dead-letters", "publish")),
                 exchange, ["vhosts", VHOST], ["users", "guest"]]:
        visit(browser, *path)
        for scheme, size in ("dark", PHONE), ("light", WIDE):
            browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                           {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
            browser.resize(size)
            wait_until(lambda: browser.driver.execute_script("return document.documentElement.scrollWidth <= innerWidth"),
                       f"{path} to fit {size}")
            assert browser.driver.execute_script(UNREADABLE) == [], (path, scheme)


def test_a_user_with_the_least_tag_gets_no_view_that_fails(browser, estate):
    url, _, server = estate
    user = accounts.add_user(server, tags="management")
    wait_until(lambda: accounts.logs_in(server, user))
    browser.open(url, user, accounts.PASSWORD)
    assert ["users"] not in sections(browser)
    for path in sections(browser):
        visit(browser, *path)
        assert VHOST not in browser.texts("main")[0], path
    browser.go("users")
    browser.sees_part("main p", "needs the administrator tag")
