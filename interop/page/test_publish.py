"""The forms that publish."""

from support import api
from support.accounts import PASSWORD, add_user, change, permit
from support.browser import MARKUP, PHONE
from support.server import frozen

BUTTON = "form button.primary:enabled"


def open_form(page, **values):
    page.go("publish")
    page.find(BUTTON)
    page.fill(**values)


def publish(page):
    page.click(BUTTON)
    page.sees("#notice span", "Published.")


def is_in_view(page, selector):
    return page.driver.execute_script(
        "const box = arguments[0].getBoundingClientRect(); return box.top >= 0 && box.bottom <= innerHeight", page.find(selector))


def test_headers_and_properties_arrive_exactly(page, t):
    queue = t.bound("amq.direct", MARKUP)
    open_form(page, exchange="amq.direct (direct)", key=MARKUP, encoding="Base64", body="/w\nA=")
    page.add_entry("Headers", "id", "1234567890123456789", "Number")
    page.add_entry("Headers", "deep", '{"a": [-9223372036854775808]}', "JSON")
    page.add_entry("Headers", "digits", "007")
    page.click("summary", "Properties")
    page.fill(content_type="x", priority="256", expiration="600000", timestamp=str(2**64 - 1))
    page.click(BUTTON)
    page.sees(".refusal", "priority must be a whole number from 0 to 255")
    page.fill(priority="0")
    publish(page)
    [message] = t.drain(queue)
    assert (message.body, message.props) == (b"\xff\0", {
        "content_type": "x", "priority": 0, "expiration": "600000", "timestamp": 2**64 - 1, "delivery_mode": 2,
        "headers": {"id": 1234567890123456789, "deep": {"a": [-2**63]}, "digits": "007"}})


def test_a_double_click_publishes_once_and_enter_not_at_all(page, t):
    queue = t.queue()
    open_form(page, body="by Enter", key=queue + "\n")
    page.fill(body="clicked")
    page.double_click(BUTTON)
    page.sees("#notice span", "Published.")
    page.fill(body="last")
    page.find(BUTTON).send_keys("\n")
    t.reaches(queue, 2)
    t.holds(queue, "clicked", "last")


def test_results_are_in_view_and_never_stale(page, shared_server, t):
    page.resize(PHONE)
    open_form(page, key="nowhere")
    page.click(BUTTON)
    page.sees_part(".refusal", "No queue took the message")
    assert is_in_view(page, ".refusal")
    page.fill(key=t.queue())
    publish(page)
    assert is_in_view(page, "#notice p")
    page.driver.execute_script(
        "const timeout = AbortSignal.timeout; AbortSignal.timeout = ms => timeout.call(AbortSignal, ms > 30000 ? 500 : ms)")
    with frozen(shared_server):
        page.find(BUTTON).send_keys("\n")
        assert page.texts("#notice span") == []
        page.sees_part(".refusal", "The message may have been published")


def test_the_tabs_of_a_queue_and_an_exchange_publish_to_them(page, t):
    queue = t.queue(name=MARKUP)
    t.bind(queue, exchange := t.exchange(), "k")
    page.go("queues", "/", queue, "publish")
    page.fill(body="direct")
    page.go("exchanges", "/", exchange, "publish")
    page.fill(key="k", body="routed")
    publish(page)
    page.go("queues", "/", queue, "publish")
    page.click(BUTTON)
    t.reaches(queue, 2)
    t.holds(queue, "routed", "direct")


def test_what_was_typed_outlasts_leaving(page):
    open_form(page, exchange="amq.topic (topic)", key="k", body="draft")
    page.add_entry("Headers", "h", "v")
    page.go("channels")
    page.sees("h1", "Channels")
    page.go("publish")
    selectors = ["[name=exchange]", "[name=key]", "[name=body]", "[aria-label=Key]", "[aria-label=Value]"]
    assert [page.find(each).get_property("value") for each in selectors] == ["amq.topic", "k", "draft", "h", "v"]


def test_only_exchanges_that_take_messages_are_offered(browser, shared_server):
    change(shared_server, "PUT", "vhosts", "shop")
    permit(shared_server, "guest", "shop")
    permit(shared_server, add_user(shared_server, "clerk", tags="management", vhost="shop"), "shop", write="^orders$")
    change(shared_server, "PUT", "exchanges", "shop", "orders", type="topic")
    change(shared_server, "PUT", "exchanges", "shop", "inner", type="topic", internal=True)
    browser.open(shared_server, "clerk", PASSWORD)
    browser.go("publish")
    browser.sees_part("form .bar", "Cannot publish through the exchange amq.default. This needs the write permission")
    assert "inner" not in browser.find("[name=exchange]").get_property("textContent")
    browser.fill(exchange="orders (topic)")
    browser.find(BUTTON)
    assert api.call(shared_server, "DELETE", "/api/exchanges/shop/orders")[0] == 204
    browser.refresh()
    browser.sees_part("form .bar", "This exchange no longer exists.")
    assert browser.find("[name=exchange]").get_property("value") == "orders"


def test_another_vhost_brings_its_exchanges(page, shared_server):
    change(shared_server, "PUT", "vhosts", "other")
    permit(shared_server, "guest", "other")
    change(shared_server, "PUT", "exchanges", "other", "news", type="fanout")
    change(shared_server, "PUT", "queues", "other", "q", durable=True)
    assert api.call(shared_server, "POST", "/api/bindings/other/e/news/q/q", {})[0] == 201
    open_form(page, exchange="amq.topic (topic)", vhost="other")
    page.fill(exchange="news (fanout)", body="é")
    publish(page)
    assert [each["payload"] for each in api.get(shared_server, "other", "q")[1]] == ["é"]
