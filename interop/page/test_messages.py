"""The message browser: a queue's messages, a stream's, and those at a delayed exchange."""

import json
import re

from support import accounts, api
from support.browser import MARKUP, PHONE
from support.waiting import wait_until

LIST = "Messages, in order of delivery"
NOTICE = "#notice span"


def shows(page, bodies, label=LIST):
    """Returns their ids."""
    wait_until(lambda: [row["Body"] for row in page.rows(label)] == list(bodies), f"the rows {bodies}")
    return [row["Id"] for row in page.rows(label)]


def browse(page, queue, bodies, **search):
    page.go("queues", "/", queue, "messages", **search)
    return shows(page, bodies)


def select(page, *bodies):
    for body in bodies:
        page.click("td.select input", row=body)


def test_search_and_place_follow_back_and_a_reload(page, t):
    queue = t.queue()
    bodies = [f"{'even' if number % 2 == 0 else 'odd'} {number}" for number in range(60)]
    t.put(queue, *bodies)
    t.put(queue, "tagged", headers={"tenant": "acme"}, message_id=MARKUP)
    browse(page, queue, bodies[:25])
    for turn, rows in ("Next", bodies[25:50]), ("Next", [*bodies[50:], "tagged"]), ("Previous", bodies[25:50]):
        page.click("button", turn)
        shows(page, rows)
    page.fill(contains="odd\n")
    shows(page, bodies[1:50:2])
    page.click("button", "Next")
    page.driver.refresh()
    shows(page, bodies[51::2])
    page.driver.execute_script("history.go(-2)")
    shows(page, bodies[25:50])
    assert page.find("[name=contains]").get_property("value") == ""
    browse(page, queue, ["tagged"], header="tenant=acme", since="2020-01-01 00:00:00")
    browse(page, queue, [], contains="nothing")
    page.sees("p", "No message matches the search.")
    browse(page, queue, [], since="yesterday")
    page.sees_part("p.bad", "since is a time")
    page.go("find")
    page.fill(message_id=MARKUP + "\n")
    page.click("td a", queue)
    shows(page, ["tagged"])


def test_a_search_that_stops_early_says_so_and_goes_on(page, t):
    queue = t.queue()
    t.put(queue, "one", "two", "three")
    page.driver.execute_script(  # the server then ends each page early, as it does after four seconds
        "const real = fetch; window.fetch = (url, options) => real(url.replace('count=25', 'count=2'), options)")
    browse(page, queue, ["one", "two"])
    page.sees_part("p.warn", "stopped before the end")
    page.click("button", "Next")
    shows(page, ["three"])
    assert page.texts("p.warn") == []


def test_partial_outcomes_are_told_and_all_takes_only_what_it_named(page, t):
    queue, target = t.queue(name=t.name() + MARKUP), t.queue({"x-max-length": 1})
    t.put(queue, "held", "a", "b", "c", "other")
    t.hold(queue, 1)
    ids = browse(page, queue, ["held", "a", "b", "c", "other"])
    select(page, "held", "a", "b")
    page.click("button", "Move")
    page.fill(to=target + "\n")
    page.agree("3 messages", queue, 'vhost "/"', ", ".join(ids[:3]), target)
    page.sees(NOTICE, f"Moved 1 of 3 messages. 1 stayed, as a consumer has them (id {ids[0]}). "
                      f"1 stayed, as the target is full (id {ids[2]}).")
    t.holds(target, "a")
    browse(page, queue, ["b", "c", "other"], state="ready")
    page.click("button", "Remove all")
    page.find("dialog")
    t.put(queue, "late")
    page.agree("3 messages", ", ".join(ids[2:]))
    page.sees(NOTICE, "Removed 3 messages.")
    t.holds(queue, "late")


def test_done_messages_are_replayed_and_get_consumes(page, t):
    queue = t.queue({"x-pgque-retain": "1h"})
    t.put(queue, "one", "two", "three")
    browse(page, queue, ["one", "two", "three"])
    page.click("button", "Get messages")
    page.fill(count="2\n")
    page.agree("up to 2 messages", queue)
    page.click("dialog summary")
    page.sees("dialog pre", "one")
    page.click("button", "Close")
    browse(page, queue, ["one", "two"], state="done")
    select(page, "two")
    page.click("button", "Replay")
    page.click("button", "Continue")
    page.agree("1 message of", queue)
    page.sees(NOTICE, "Replayed 1 message.")
    t.holds(queue, "three", "two")


def test_bodies_are_shown_exactly_and_in_parts(page, t, tmp_path):
    queue = t.queue()
    document = '{"2":[],"1":{"n":1234567890123456789,"f":1.10},"s":%s}' % json.dumps(MARKUP + ' ,:{"')
    japanese, huge = "語" * 6400, b"\xff\0" * 1_500_000
    t.put(queue, document, japanese, huge, headers={"n": 1234567890123456789, MARKUP: MARKUP})
    page.go("queues", "/", queue, "messages")
    first, second, third = wait_until(lambda: [row["Id"] for row in page.rows(LIST)])
    page.click("button.opener", first)
    page.sees("pre", '{\n  "2": [],\n  "1": {\n    "n": 1234567890123456789,\n    "f": 1.10\n  },\n  "s": %s\n}'
              % json.dumps(MARKUP + ' ,:{"'))
    page.sees("dd", "1234567890123456789")
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", page.rows(LIST)[0]["Published (UTC)"])
    page.click("button", "Text")
    page.sees("pre", document)
    page.click("button", "Close")
    page.click("button.opener", second)
    page.sees("pre", japanese)
    page.click("button", "Close")
    page.click("button.opener", third)
    page.sees_part("pre", "00000010  ff 00 ff 00")
    page.click("button", "Load the whole body")
    page.click("button", "Next part")
    page.sees("p", "Part 2 of 367")
    assert page.texts("pre")[0].startswith("00002000  ff 00")
    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    page.click("button", "Download")
    saved = tmp_path / f"message-{third}.bin"
    wait_until(lambda: saved.exists() and saved.read_bytes() == huge, "the download")
    page.click("button", "Close")
    page.resize(PHONE)
    wait_until(lambda: page.driver.execute_script("return document.documentElement.scrollWidth") <= PHONE[0])


def test_what_cannot_be_done_says_why(page, t, shared_server):
    stream, shared, plain = t.queue({"x-queue-type": "stream"}), t.queue({"x-pgque-mode": "shared"}), t.queue()
    for queue in stream, plain:
        t.put(queue, "one")
    for queue, bodies, reason in ((stream, ["one"], "A stream's messages"), (shared, [], "shared with SQL workers"),
                                  (t.queue(exclusive=True, durable=False), [], "An exclusive queue's")):
        browse(page, queue, bodies)
        page.sees_part(".list-footer p", reason)
        assert reason in page.find("button[aria-disabled]", "Remove").get_attribute("title")
    user = accounts.add_user(shared_server, tags="management")
    accounts.permit(shared_server, user, write="", read=f"^{plain}$")
    page.open(shared_server, user, accounts.PASSWORD)
    browse(page, plain, ["one"])
    page.click("button", "Move all")
    page.sees_part(NOTICE, "write permission")
    browse(page, stream, [])
    page.sees_part(".list-footer p", "read permission")


def test_a_delayed_message_is_cancelled(page, t, shared_server):
    exchange = t.exchange("x-delayed-message", arguments={"x-delayed-type": "fanout"})
    t.bound(exchange)
    for body, hours in ("later", 2), ("sooner", 1):
        t.send(exchange, "", body, headers={"x-delay": hours * 3_600_000})
    page.go("exchanges", "/", exchange, "delayed")
    ids = shows(page, ["sooner", "later"], "Delayed messages, soonest first")
    select(page, "later")
    page.click("button", "Remove")
    page.agree(f'1 message of exchange "{exchange}" in vhost "/": id {ids[1]}.')
    page.sees(NOTICE, "Removed 1 message.")
    left = api.call(shared_server, "GET", f"/api/pgque/exchanges/%2f/{exchange}/messages")[1]
    assert [each["body_text"] for each in left] == ["sooner"]


def test_a_queue_declared_anew_keeps_its_messages_of_the_same_ids(page, t, shared_server):
    queue = "declared anew"
    accounts.change(shared_server, "PUT", "queues", "/", queue, durable=False)
    t.put(queue, "old")
    browse(page, queue, ["old"])
    page.click("button", "Remove all")
    page.find("dialog")
    accounts.change(shared_server, "DELETE", "queues", "/", queue)
    accounts.change(shared_server, "PUT", "queues", "/", queue, durable=False)
    t.put(queue, "new")
    page.agree("1 message of")
    page.sees_part(NOTICE, "Removed 0 of 1 message. 1 had gone already")
    browse(page, queue, ["new"])
    page.click("button", "Remove all")
    page.agree("1 message of")
    page.sees(NOTICE, "Removed 1 message.")
