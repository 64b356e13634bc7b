"""The overview, the servers, SQL subscribers, and the banner of outages."""

from contextlib import closing

import pika

from support import hangs
from support.accounts import PASSWORD, add_user, change, permit, url_of
from support.browser import MARKUP, PHONE
from support.cluster import Cluster
from support.database import Template
from support.letters import make_dead_letters
from support.nodes import owner_of, read
from support.server import Server
from support.shovels import Shovel
from support.subscriber import Subscriber
from support.waiting import wait_until

SUBSCRIBER = MARKUP.replace("#", "")  # which PgQue 0.3 reserves


def comes_to(browser, label, *titles, rows):
    def found():
        browser.refresh()
        return {tuple(row[title] for title in titles) for row in browser.rows(label)}
    try:
        wait_until(lambda: found() == rows)
    except AssertionError:
        assert found() == rows


def test_the_overview_is_calm_until_something_needs_attention(browser, server, database, amqp):
    browser.open(server)
    browser.sees(".calm", "Nothing needs attention.")
    t = amqp(server)
    with hangs.locked(database, ["pgque.dead_letter"], "access exclusive"):
        browser.refresh()
        browser.sees_part("p.warn", "Could not check subscribers, rotation and dead letters")
        assert browser.texts(".calm") == []

    make_dead_letters(t, database, "one", "two", name="failing")
    t.queue({"x-dead-letter-exchange": "", "x-dead-letter-routing-key": t.queue(name="parked")})
    t.put("parked", "letter")
    Subscriber(database, t.queue({"x-pgque-mode": "sql-only"}, "audited"), SUBSCRIBER)
    t.put("audited", "one")
    database.execute("select pgque_amqp._force_tick('audited'); update pgque.tick set tick_time = tick_time - interval '2 min' "
                     "from pgque.queue where tick_queue = queue_id and queue_name = 'audited'")
    t.queue(name="stale")
    database.execute(f"insert into {database.event_table('stale')}_0 (ev_id, ev_time, ev_type, ev_data) "
                     "select nextval(queue_event_seq), now() - interval '1 hour', 't', 'x' from pgque.queue where queue_name = 'stale'")
    nowhere = url_of(server, vhost="absent")
    shovel = Shovel(server, src_queue="far", src_uri=nowhere, dest_queue="failing")
    change(server, "PUT", "parameters", "federation-upstream", "/", "east", value={"uri": nowhere})
    change(server, "PUT", "policies", "/", "federated", pattern="^amq.topic$", definition={"federation-upstream": "east"})
    expected = {("dead letters", "failing"), ("dead-letter queue", "parked"), ("subscriber behind", f"{SUBSCRIBER} on audited"),
                ("old messages", "stale"), ("shovel stopped", shovel.name), ("federation down", "exchange amq.topic from east"),
                ("grows, no consumer", MARKUP)}
    t.queue(name=MARKUP)

    def lacking():
        t.put(MARKUP, "more")
        browser.refresh()
        return expected - {(row["What"], row["Where"]) for row in browser.rows("Needs attention")}
    wait_until(lambda: not lacking() and browser.rows("Deepest queues")[0]["Queue"] == MARKUP)
    assert browser.texts(".calm") == []
    browser.resize(PHONE)
    wait_until(lambda: browser.driver.execute_script("return document.documentElement.scrollWidth") <= PHONE[0])


def test_a_subscriber_with_nothing_to_read_is_caught_up(page, t, shared_database):
    subscriber = Subscriber(shared_database, queue := t.queue(), SUBSCRIBER)
    t.put(queue, "one")
    page.go("subscribers")
    titles = "Subscriber", "Queue", "State", "Pending"
    comes_to(page, "SQL subscribers", *titles, rows={(SUBSCRIBER, queue, "has work", "1")})
    subscriber.finishes(1)
    shared_database.execute("select pgque_amqp._force_tick(%s)", queue)
    comes_to(page, "SQL subscribers", *titles, rows={(SUBSCRIBER, queue, "caught up", "0")})


def test_a_frozen_or_stopped_database_raises_the_banner(browser):
    with Cluster() as cluster, Server(Template.with_pgq(cluster).clone().conninfo) as server:
        server.start()
        for name, durable in (("stored", True), ("in memory", False)):
            change(server, "PUT", "queues", "/", name, durable=durable)
        user = add_user(server, tags="monitoring")
        browser.open(server, user, PASSWORD)
        browser.go("servers")
        comes_to(browser, "servers", "State", rows={("running",)})
        with cluster.frozen():
            browser.sees_part("#banner", "the main database is unavailable")
            comes_to(browser, "servers", "State", rows={("no database",)})
        comes_to(browser, "servers", "State", rows={("running",)})
        add_user(server, user, tags="management")
        browser.go("overview")
        wait_until(lambda: "Servers" not in browser.texts("#menu a") and not browser.texts("#banner"))
        cluster.stop()
        browser.sees_part("#banner", "the main database is unavailable")
        comes_to(browser, "Needs attention", "What", rows={("outage",)})
        browser.go("queues")
        comes_to(browser, "queues", "Queue", "State", rows={("stored", "stalled"), ("in memory", "running")})
        cluster.start()
        wait_until(lambda: read(server, "pgque/status")["servers"][0]["database_up"])


def test_servers_show_their_vhosts_and_their_troubles(browser, make_server):
    first, second = make_server().start(), make_server("--memory-limit", "16M").start()
    change(first, "PUT", "vhosts", "shop")
    assert owner_of("shop", first, second) is second
    permit(first, "guest", "shop")
    browser.open(first)
    browser.go("servers")
    comes_to(browser, "servers", "Vhosts", "State", rows={("/", "running"), ("shop", "running")})
    assert {str(first.port), str(second.http_port)} <= {row["Port"] for row in browser.rows("Listeners")}
    browser.click("button", "Rename the cluster")
    browser.type("dialog [name=name]", MARKUP + "\n")
    browser.sees("dd", MARKUP)

    with closing(pika.BlockingConnection(pika.ConnectionParameters(second.host, second.port, "shop"))) as connection:
        channel = connection.channel()
        queue = channel.queue_declare("", exclusive=False, durable=False).method.queue
        while not read(second, "pgque/status")["servers"][1]["memory_alarm"]:
            channel.basic_publish("", queue, bytes(200_000))
        comes_to(browser, "servers", "Vhosts", "State", rows={("/", "running"), ("shop", "memory alarm")})
        browser.sees_part("#banner", f"Memory alarm on server pgque-amqp-{second.port}@")
        browser.go("overview")
        wait_until(lambda: channel.basic_publish("", queue, "more") or
                   any(each["blocked_connections"] for each in read(first, "pgque/summary")))
        wait_until(lambda: browser.refresh() or "blocked" in [row["What"] for row in browser.rows("Needs attention")])
        change(second, "DELETE", "queues", "shop", queue)

    browser.go("servers")
    second.kill()
    comes_to(browser, "servers", "State", rows={("running",), ("down",)})
    browser.sees_part("#banner", f"last five minutes: server pgque-amqp-{second.port}@")
