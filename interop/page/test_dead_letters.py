"""Dead letters on the page: those in PgQue's table, and those in dead-letter queues."""

from support import api
from support.letters import make_dead_letters
from support.subscriber import Subscriber
from support.waiting import wait_until

LIST = "Dead letters, oldest first"
NOTICE = "#notice span"


def path_of(queue):
    return f"/api/pgque/queues/%2f/{queue}/dead-letters"


def stored(server, queue):
    """Ids by body."""
    return {each["payload"]: each["id"] for each in api.call(server, "GET", path_of(queue))[1]}


def purge(server, queue, *ids):
    assert api.call(server, "POST", f"{path_of(queue)}/purge", {"ids": ids}) == (200, {"purged": len(ids)})


def reject(t, server, queue, body):
    t.put(queue, body)
    t.ch.reject(t.hold(queue, 1)[0], requeue=False)
    wait_until(lambda: body in stored(server, queue), "the dead letter")


def shows(page, bodies):
    wait_until(lambda: [row["Body"] for row in page.rows(LIST)] == bodies, f"the rows {bodies}")


def test_the_letter_under_the_pointer_is_the_one_that_goes(page, t, shared_server, shared_database):
    bodies = [f"letter {number}" for number in range(55)]
    queue = make_dead_letters(t, shared_database, *bodies)
    ids = stored(shared_server, queue)
    page.go("queues", "/", queue, "dead-letters")
    shows(page, bodies[:25])
    page.click("button", "Last")
    shows(page, bodies[50:])
    pointer = page.point_at("td button", "Remove", row="letter 52")
    purge(shared_server, queue, ids["letter 3"], ids["letter 50"])
    page.refresh()
    page.sees("span", "Page 3")
    pointer.click().perform()
    page.agree(f'1 dead letter of queue "{queue}" in vhost "/": id {ids["letter 52"]}.')
    page.sees(NOTICE, "Removed 1 dead letter.")
    assert ids.keys() - stored(shared_server, queue).keys() == {"letter 3", "letter 50", "letter 52"}
    page.look_away()
    purge(shared_server, queue, ids["letter 51"])
    reject(t, shared_server, queue, "new")
    page.refresh()
    shows(page, ["letter 53", "letter 54", "new"])
    page.click("button", "Previous")
    shows(page, bodies[25:50])


def test_a_double_click_replays_once_and_all_spares_later_letters(page, t, shared_server, shared_database):
    queue = make_dead_letters(t, shared_database, "one", "two", "three")
    page.go("queues", "/", queue, "dead-letters")
    page.double_click("td button", "Replay", row="two")
    page.agree("1 dead letter of")
    page.sees(NOTICE, "Replayed 1 dead letter.")
    assert page.texts("dialog") == []
    t.holds(queue, "two")
    page.click("button", "Remove all")
    page.find("dialog")
    purge(shared_server, queue, stored(shared_server, queue)["one"])
    reject(t, shared_server, queue, "late")
    page.agree("2 dead letters", queue)
    page.sees(NOTICE, "Removed 1 of 2 dead letters. 1 had gone already.")
    assert list(stored(shared_server, queue)) == ["late"]


def test_a_letter_names_who_gave_it_up_and_opens_whole(page, t, shared_database):
    queue, body = t.queue(), "語" * 12_000
    Subscriber(shared_database, queue, "billing")
    shared_database.execute("select pgque.set_queue_config(%s, 'max_retries', '0')", queue)
    t.put(queue, body)
    wait_until(lambda: shared_database.column(
        "select batch_id from pgque.receive(%s, 'billing', 10) m, pgque.nack(batch_id, m, '0 s', 'no card')", queue))
    page.go("dead-letters", **{"letters.filter": queue})
    row, = wait_until(lambda: page.rows("In PgQue's table"))
    assert (row["Given up by"], row["Dead letters"]) == ("billing", "1")
    page.click("td a", queue)
    row, = wait_until(lambda: page.rows(LIST))
    assert (row["Given up by"], row["Reason"]) == ("billing", "no card")
    page.click("button.opener")
    page.sees("pre", body)


def test_a_dead_letter_queue_is_listed_and_returns_its_messages(page, t, shared_server):
    exchange = t.exchange("fanout")
    parked, source, stray = t.bound(exchange), t.queue(), t.queue({"x-dead-letter-exchange": "never declared"})
    api.set_policy(shared_server, source, f"^{source}$", {"dead-letter-exchange": exchange})
    t.put(source, "one", "two")
    t.ch.nack(t.hold(source, 2)[-1], multiple=True, requeue=False)
    t.reaches(parked, 2)
    page.go("dead-letters")
    assert wait_until(lambda: page.rows("Dead-letter queues")) == [
        {"Queue": parked, "Vhost": "/", "From the queues": source, "Through": exchange, "Consumers": "0", "Ready": "2"}]
    assert [(row["From the queues"], row["Why"]) for row in page.rows("Dead-letter exchanges that lead to no queue")] == [
        (stray, "the exchange does not exist")]
    page.click("td a", parked)
    page.click("button.opener")
    page.sees_part("dialog li", f"rejected in {source}, 1×")
    page.click("button", "Close")
    page.click("button", "Return all")
    page.agree("2 messages", parked, f'2 to "{source}"')
    page.sees(NOTICE, "Returned 2 messages.")
    t.holds(source, "one", "two")


def test_a_message_opens_whatever_its_x_death_holds(page, t):
    queue = t.queue(durable=False)
    t.put(queue, "odd", headers={"x-death": [{"queue": "q", "reason": "made up", "time": {"toString": 1}}]})
    page.go("queues", "/", queue, "messages")
    page.click("button.opener")
    page.sees_part("dialog li", "made up in q")
