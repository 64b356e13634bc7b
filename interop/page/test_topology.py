"""The views of queues, exchanges and bindings."""

import uuid
from urllib.parse import quote

import pytest

from support import accounts, api
from support.browser import MARKUP, PHONE
from support.waiting import wait_until


class Vhost:
    """One of a test's own, set up and inspected through the API."""

    def __init__(self, server):
        self.server, self.name = server, f"v{uuid.uuid4().hex[:6]}"
        accounts.change(server, "PUT", "vhosts", self.name)

    def call(self, method, kind, *path, body=None):
        return api.call(self.server, method, "/".join(["/api", kind, self.name, *(quote(part, safe="") for part in path)]), body)

    def put(self, kind, name, **body):
        assert self.call("PUT", kind, name, body=body)[0] == 201

    def get(self, kind, *path):
        status, found = self.call("GET", kind, *path)
        return found if status == 200 else None

    def bind(self, source, kind, target, key="", **arguments):
        assert self.call("POST", "bindings", "e", source, kind, target, body={"routing_key": key, "arguments": arguments})[0] == 201

    def fill(self, queue, count=1):
        for _ in range(count):
            assert api.publish(self.server, self.name, "amq.default", queue, "body") == (200, {"routed": True})


@pytest.fixture
def vhost(shared_server):
    return Vhost(shared_server)


def columns(page, label, *titles):
    return [tuple(row[title] for title in titles) for row in page.rows(label)]


def test_the_list_gives_each_queues_mode_and_explains_it(page, vhost):
    vhost.put("queues", "a", durable=True)
    vhost.put("queues", "b", durable=True)
    vhost.put("policies", "for-sql", pattern="^b$", definition={"pgque-mode": "sql-only"})
    vhost.put("queues", "c")
    vhost.put("queues", "d", durable=True, arguments={"x-queue-type": "stream"})
    vhost.fill("a", 2)
    page.go("queues", vhost=vhost.name)
    page.sees("td small", "policy for-sql")
    assert columns(page, "queues", "Queue", "Type, mode", "State", "Ready") == [
        ("a", "classic own", "no consumer", "2"), ("bpolicy for-sql", "classic sql-only", "running", "0"),
        ("c", "classic memory", "running", "0"), ("d", "stream log", "running", "0")]
    page.click("summary", "What the modes mean")
    page.sees_part("dd", "consumed over AMQP")
    page.click("td a", "b")
    page.sees_part("dd", "sql-only. Stored in PostgreSQL for SQL subscribers alone")
    page.sees("dd", "pgque-mode: sql-only")


@pytest.mark.parametrize("kind, offered, value, not_offered", [
    ("classic", "x-max-priority", 5, "x-max-age"), ("quorum", "x-delivery-limit", 3, "x-max-priority"),
    ("stream", "x-max-age", "7D", "x-message-ttl")])
def test_a_queue_of_each_type_is_created_with_its_own_arguments(page, vhost, kind, offered, value, not_offered):
    page.go("queues", vhost=vhost.name)
    page.click("button", "Add a queue or stream")
    page.fill(name=MARKUP, type=kind)
    assert not_offered not in page.texts(".offer")
    page.click(".offer", offered)
    page.press(str(value), "\n")
    page.sees("td a", MARKUP)
    queue = vhost.get("queues", MARKUP)
    assert (queue["type"], queue["durable"], queue["arguments"][offered]) == (kind, True, value)
    page.click("td a", MARKUP)
    page.sees("dd div", f"{offered}: {value}")
    assert ("Purge" in page.texts("button")) == (kind != "stream")


def test_purge_and_delete_name_what_they_remove(page, vhost):
    vhost.put("queues", "jobs", durable=True)
    page.go("queues", vhost.name, "jobs")
    page.sees("button", "Purge")
    vhost.fill("jobs", 3)
    page.click("button", "Purge")
    page.agree('"jobs"', f'"{vhost.name}"', "3 messages")
    page.sees_part("#notice", "Purged")

    page.click("button", "Delete")
    page.sees_part(".question", "0 messages")
    vhost.fill("jobs")
    page.agree()
    page.sees_part("#notice", "not empty")
    page.click("button", "Delete")
    page.agree('"jobs"', f'"{vhost.name}"', "1 message ", "0 dead letters")
    page.sees("h1", "Queues")
    assert vhost.get("queues", "jobs") is None


def test_a_deleted_queue_shows_neither_figures_nor_forms(page, vhost):
    vhost.put("queues", "brief")
    page.go("queues", vhost.name, "brief")
    page.sees(".tiles span", "Ready")
    vhost.call("DELETE", "queues", "brief")
    page.refresh()
    page.sees_part("main p", "may have been deleted")
    assert page.texts("main .tiles, main button, main form") == []


@pytest.mark.parametrize("size", [(1280, 800), PHONE])
def test_long_names_leave_the_figures_in_view(page, vhost, size):
    name = "W" * 255
    vhost.put("queues", name)
    vhost.put("policies", name, pattern="", definition={"max-length": 9})
    page.resize(size)
    for path, figures in ((["queues"], "td.number"), (["queues", vhost.name, name], ".tiles strong")):
        page.go(*path, vhost=vhost.name)
        page.sees(figures, "0")
        wait_until(lambda: page.driver.execute_script(
            "return document.documentElement.scrollWidth <= innerWidth && [...document.querySelectorAll(arguments[0])]"
            ".every(each => each.getBoundingClientRect().right <= innerWidth && each.getBoundingClientRect().bottom <= innerHeight)",
            figures), "the figures to be in view")


def test_unbind_removes_only_the_binding_that_it_named(page, vhost):
    key = "a/b %2F~+"
    vhost.put("queues", MARKUP)
    vhost.bind("amq.headers", "q", MARKUP, key, region="us")
    page.go("queues", vhost.name, MARKUP)
    page.click("button", "Bind to an exchange")
    page.fill(source="amq.headers", routing_key=key)
    page.add_entry("Arguments", "region", "eu")
    page.press("\n")
    page.click("button", "Unbind", row="region: eu")
    page.agree(MARKUP, "amq.headers", vhost.name, key, "region: eu")
    page.sees_part("#notice", "Unbound")
    assert [each["arguments"] for each in vhost.get("exchanges", "amq.headers", "bindings", "source")] == [{"region": "us"}]


def test_an_exchange_is_created_bound_and_deleted(page, vhost):
    page.go("exchanges", vhost=vhost.name)
    page.click("button", "Add an exchange")
    page.fill(name=MARKUP, type="x-delayed-message: after the time in its x-delay header", delayedType="fanout: to all bindings")
    page.click("button", "Create")
    page.sees("td", "x-delayed-type: fanout")

    page.go("bindings", vhost=vhost.name)
    page.click("button", "Add a binding")
    page.fill(source="amq.topic", destination_type="exchange", destination=MARKUP, routing_key="#")
    page.click("button", "Bind")
    page.click("td a", MARKUP)
    page.sees("h1", MARKUP)
    wait_until(lambda: columns(page, "Bindings to this exchange", "From exchange", "Routing key") == [("amq.topic", "#")], "the binding")
    page.click("button", "Delete")
    page.agree(MARKUP, vhost.name, "0 bindings from it and 1 to it", "0 delayed messages")
    page.sees("h1", "Exchanges")
    assert vhost.get("exchanges", MARKUP) is None


def test_a_route_is_shown_and_nothing_is_published(page, vhost):
    vhost.put("exchanges", "in", type="direct", arguments={"alternate-exchange": "later"})
    vhost.put("exchanges", "later", type="x-delayed-message", durable=True, arguments={"x-delayed-type": "fanout"})
    vhost.put("queues", MARKUP)
    vhost.bind("later", "q", MARKUP)
    page.go("exchanges", vhost.name, "in", "routing")
    page.add_entry("Headers", "x-delay", "5000", "Number")
    page.press("\n")
    page.sees_part("main strong", "0 queues at once and, by today's bindings, 1 queue after its delay")
    assert columns(page, "Its way", "From exchange", "To", "Remark") == [
        ("in", "later", "No binding matches, so it goes to the alternate exchange."),
        ("later", "", "It waits here for 5 s."), ("later", MARKUP, "")]
    assert vhost.get("exchanges", "later")["messages_delayed"] == 0

    page.go("exchanges", vhost.name, "amq.default", "routing")
    page.fill(routing_key="nowhere\n")
    page.sees_part("main strong", "no queue")


def test_controls_that_a_user_may_not_use_say_why(browser, vhost):
    vhost.put("queues", "jobs")
    vhost.bind("amq.direct", "q", "jobs", "key")
    user = accounts.add_user(vhost.server, tags="management", vhost=vhost.name)
    accounts.permit(vhost.server, user, vhost.name, configure="", write="^jobs$", read="")
    browser.open(vhost.server, user, accounts.PASSWORD)
    browser.go("queues", vhost.name, "jobs")
    for label, reason in (("Purge", "This needs the read permission"), ("Delete", "This needs the configure permission"),
                          ("Unbind", "amq.direct: This needs the read permission")):
        browser.find("button", label).send_keys("\n")
        browser.sees_part("#notice", reason)
        assert browser.texts("dialog") == []
    browser.go("exchanges")
    assert "in no vhost" in browser.find("button[aria-disabled]", "Add an exchange").get_attribute("title")
