"""The charts, given an answer by the test or by the server."""

import pytest
from selenium.webdriver import Keys

from support import api
from support.accounts import change
from support.browser import PHONE
from support.waiting import wait_until

MOUNT = """
const [given, done] = arguments, part = name => import(`./page/${name}.js`);
Promise.all(["core/view", "core/dom", "core/api", "components/charts"].map(part)).then(modules => {
  const {showView, refreshNow, html, update, get, charts, historyQuery} = Object.assign({}, ...modules), content = html("div");
  showView({title: "Charts", content,
            refresh: async () => update(content, charts(Array.isArray(given) ? await get(given, historyQuery()) : given))});
  return refreshNow();
}).then(done);
"""
END = 1_800_000_000
LENGTHS, RATES = ".plot:first-child", ".plot:last-child"


def figure(name, values, rate=0):
    """`values` are 5 s apart and oldest first, with None for a time that was not sampled."""
    samples = [{"sample": value, "timestamp": (END - 5 * index) * 1000}
               for index, value in enumerate(reversed(values)) if value is not None]
    return {name: values[-1], f"{name}_details": {"rate": rate, "samples": samples}}


READY = [1, 2, 3, 4, None, None, 40, None, 9, 10, 11, 12, 13]
QUEUE = {**figure("messages", READY), **figure("messages_ready", READY),
         **figure("messages_unacknowledged", [value and 0 for value in READY]),
         "message_stats": {**figure("publish", [0, 50, 100, None, 900, 950, 1000, 10, 60, 160], rate=20),
                           **figure("redeliver", [7] * 10)}}


def mount(page, given, **query):
    page.go("nowhere", **query)
    page.driver.execute_async_script(MOUNT, given)
    return page


@pytest.fixture
def drawn(page):
    return mount(page, QUEUE)


def runs(page, chart):
    """The heights of the points in each stretch of the solid line, from 0 to 100."""
    return page.driver.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(line => [...line.points].map(point => Math.round(100 - point.y)))",
        f"{chart} .drawing .solid polyline")


def test_a_gap_is_a_gap_and_a_reset_is_no_negative_rate(drawn):
    assert [len(run) for run in runs(drawn, LENGTHS)] == [4, 2, 5]  # the second is a dot
    assert drawn.texts(f"{RATES} .values span") == ["20", "10", "0"]
    assert runs(drawn, RATES) == [[50, 50], [50, 50], [50, 100]]
    assert drawn.texts(".key") == ["Ready 13", "Unacked 0", "Publish 20/s"]


def test_values_can_be_read_by_pointer_and_keyboard(drawn):
    drawn.point_at(f"{LENGTHS} .drawing")
    drawn.refresh()
    assert drawn.texts(".key") == ["Ready 40", "Unacked 0", "Publish 20/s"]
    drawn.look_away()
    drawn.sees(".key", "Ready 13")

    drawing = drawn.find(f"{LENGTHS} .drawing")
    assert drawing.accessible_name.endswith("Ready between 1 and 40, Unacked between 0 and 0")
    drawing.send_keys(Keys.HOME, Keys.RIGHT)
    assert drawing.get_attribute("aria-valuetext").endswith(": Ready 2, Unacked 0")
    drawn.press(Keys.RIGHT * 3)
    assert drawing.get_attribute("aria-valuetext").endswith("no data: Ready –, Unacked –")

    drawn.resize(PHONE)
    assert drawn.driver.execute_script("return document.documentElement.scrollWidth") <= PHONE[0]


def test_the_past_and_the_range_outlast_a_reload(page, shared_server):
    change(shared_server, "PUT", "queues", "/", "q")
    api.publish(shared_server, "%2f", "amq.default", "q", "x")
    path = ["queues", "/", "q"]

    def shows_one_message():
        page.refresh()
        return any(50 in run for run in runs(page, LENGTHS))
    mount(page, path).click("button", "10 min")
    wait_until(shows_one_message, "a sample", interval=0.2)
    change(shared_server, "DELETE", "queues", "/", "q", "contents")
    page.driver.refresh()
    page.sees("#user", "guest")
    page.driver.execute_async_script(MOUNT, path)
    assert page.texts("[aria-pressed=true]") == ["10 min"]
    assert "Ready 0" in page.texts(".key") and shows_one_message()
