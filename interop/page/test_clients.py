"""Connections, channels and consumers."""

import pytest

from security import test_tls
from support.accounts import PASSWORD, add_user, change, url_of
from support.browser import MARKUP, PHONE
from support.messages import numbered
from support.nodes import owner_of, read
from support.waiting import wait_until
from wire import Connection, Typed

dial, pem = test_tls.dial, test_tls.pem  # fixtures


@pytest.fixture
def connect(shared_server):
    """Gives a connection, whose `name` is the API's. None outlasts the test."""
    made = []

    def make(user="guest", password="guest", vhost="/", **properties):
        made.append(connection := Connection(url_of(shared_server, user, password, vhost)))
        connection.start()
        connection.control.send("connection.start-ok", mechanism="PLAIN", response=f"\0{user}\0{password}",
                                locale="en_US", client_properties=properties)
        connection.tune(heartbeat=600)
        connection.control.call("connection.open", virtual_host=vhost)
        connection.name = name_of(connection)
        connection.address = connection.name.split()[0]
        return connection

    yield make
    for connection in made:
        connection.drop()
    wait_until(lambda: not {each.name for each in made} & {each["name"] for each in read(shared_server, "connections")},
               "the connections' end")


def name_of(connection):
    return "%s:%d -> %s:%d" % (*connection.sock.getsockname(), *connection.sock.getpeername())


def facts(page):
    return dict(zip(page.texts("dt"), page.texts("dd")))


def only_row(page, label):
    [row] = wait_until(lambda: page.rows(label), f"a row of {label}")
    return row


def test_the_filter_finds_a_user_a_vhost_and_a_client_name(page, shared_server, connect):
    change(shared_server, "PUT", "vhosts", "shop")
    wanted = connect(add_user(shared_server, "carol", vhost="shop"), PASSWORD, "shop", connection_name=MARKUP)
    connect(connection_name={"toString": 1})
    page.go("connections")
    page.sees(".count", "2 connections")
    page.sees("td .faint", '{"toString":1}')
    for text in ("carol", "shop", MARKUP):
        page.type("[type=search]", text)
        assert only_row(page, "connections")["Connection"] == wanted.address + MARKUP
    page.type("[type=search]", "nobody")
    page.sees(".list p", "No connection matches the filter.")


def test_a_consumer_that_holds_messages_is_found_from_its_connection(page, connect, t):
    t.put(queue := t.queue(), *[numbered(n, 100 << 10) for n in range(3)])
    connection = connect(big=Typed("l", 1234567890123456789), nested={"list": [MARKUP, None]})
    channel = connection.channel()
    channel.consume(queue, prefetch=2, consumer_tag=MARKUP, arguments={"x-priority": 5})
    channel.deliveries(2)
    page.go("connections", filter=connection.name)
    row = only_row(page, "connections")
    assert (row["Unacked"], row["Sent"][:7], row["Received"][0].isdigit()) == ("2", "201 KiB", True)

    page.click("td a", connection.address)
    page.sees("code", "big: 1234567890123456789")
    page.sees_part(".charts", "Data rates")
    assert facts(page).items() >= {"Heartbeat": "10 min 0 s", "TLS": "no", "User": "guest, by PLAIN"}.items()
    assert only_row(page, "Channels").items() >= {"Consumers": "1", "Unacked": "2", "Prefetch": "2"}.items()
    consumer = {"Consumer": MARKUP + "x-priority: 5", "Queue": queue, "State": "active at prefetch ", "Unacked": "2"}
    assert only_row(page, "Consumers").items() >= consumer.items()

    page.click("td a", f"{connection.address} (1)")
    page.sees_part("dd", "2 for each new consumer")
    assert only_row(page, "Consumers").items() >= consumer.items()
    page.resize(PHONE)
    for view in ("consumers", "channels"):
        page.go(view, filter=connection.name)
        assert only_row(page, view)["Unacked"] == "2"
        wait_until(lambda: page.driver.execute_script("return document.documentElement.scrollWidth") <= PHONE[0], "a fit")


def test_close_names_its_connections_and_gives_the_reason(page, connect):
    chosen, spared = connect(), connect()
    page.go("connections")
    page.click(f"[aria-label='Select {chosen.name}']")
    page.click("button", "Close selected")
    page.sees("dialog h2", "Close 1 connection?")
    assert page.texts("dialog li") == [f"{chosen.name}, of guest in vhost /"]
    page.type("[name=reason]", "点検 é\n")
    page.sees("#notice span", "Closed 1 connection.")
    assert chosen.control.expect("connection.close").reply_text == "CONNECTION_FORCED - 点検 é"
    spared.channel()


def test_only_an_administrator_closes_the_connection_of_another(browser, shared_server, connect):
    others, own = connect(), connect(add_user(shared_server, "watcher", tags="monitoring"), PASSWORD)
    browser.open(shared_server, "watcher", PASSWORD)
    browser.go("connections", others.name)
    browser.click("button", "Close")
    browser.sees_part("#notice", "needs the administrator tag")
    browser.go("connections", own.name)
    browser.click("button", "Close")
    browser.click("dialog button", "Close 1 connection")
    own.closed_with(320)
    browser.refresh()
    browser.sees("#absent p", "This connection is closed.")


def test_monitoring_shows_a_connection_in_a_vhost_without_permission(browser, shared_server, t):
    t.ch.consume(t.queue(), consumer_tag="seen")
    change(shared_server, "PUT", "vhosts", "elsewhere")
    browser.open(shared_server, add_user(shared_server, tags="monitoring", vhost="elsewhere"), PASSWORD)
    browser.go("connections", name_of(t.conn))
    assert only_row(browser, "Consumers")["Consumer"] == "seen"


def test_a_tls_connection_that_another_server_relays(browser, make_server, pem, dial):
    owner = test_tls.start(make_server(), pem)
    entry = test_tls.start(make_server(), pem)
    assert owner_of("/", entry, owner) is owner
    t = test_tls.over(dial(entry, "client", "TLSv1_2"))
    browser.open(entry)
    browser.go("connections", name_of(t.conn))
    browser.sees("dd", "CN=ca")
    assert facts(browser)["TLS"].startswith("tlsv1.2, TLS_ECDHE_") and str(owner.port) in facts(browser)["Server"]
    browser.click("button", "Close")
    browser.type("[name=reason]", "é\n")
    assert t.conn.control.expect("connection.close").reply_text == "CONNECTION_FORCED - é"
