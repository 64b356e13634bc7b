"""Users, vhosts, permissions and limits, and who is shown them."""

from urllib.parse import quote

from support import api
from support.accounts import PASSWORD, add_user, change
from support.browser import MARKUP
from support.database import run_once
from support.nodes import at, read
from support.waiting import wait_until


def status(server, *path, login="guest:guest"):
    return api.call(server, "GET", "/api/" + "/".join(quote(name, safe="") for name in path), login=login)[0]


def test_a_user_is_added_once_and_each_change_keeps_the_rest(page, shared_server):
    path, login = f"users/{quote(MARKUP, safe='')}", f"{MARKUP}:first"
    for outcome in "Added", "exists already":
        page.go("users")
        page.click("button", "Add a user")
        page.fill(name=MARKUP, password=outcome, repeated=outcome, management=True)
        page.click("dialog button", "Add")
        page.sees_part("#notice, .refusal", outcome)
    page.go("users", MARKUP)
    page.click("button", "Add a user limit")
    page.fill(name="max-channels", value="7\n")
    page.sees_part("#notice", "Set the limit")
    page.click("button", "Edit the tags")
    page.fill(monitoring=True, otherTags="team-a\n")
    page.sees_part("#notice", "Saved")
    assert status(shared_server, "whoami", login=f"{MARKUP}:Added") == 200

    page.click("button", "Change the password")
    page.fill(password="first", repeated="frist\n")
    page.sees(".refusal", "The two passwords differ.")
    page.fill(repeated="first\n")
    page.sees_part("#notice", "Changed")
    assert status(shared_server, "whoami", login=login) == 200
    page.click("button", "Remove the password")
    page.agree(MARKUP)
    page.sees("button", "Set a password")
    user = read(shared_server, path)
    assert (user["password_hash"], user["tags"], user["limits"]) == (
        "", ["management", "monitoring", "team-a"], {"max-channels": 7})


def test_administrators_are_warned_of_what_they_do_to_themselves(browser, shared_server):
    name = add_user(shared_server, tags="administrator")
    browser.open(shared_server, name, PASSWORD)
    browser.go("users", name)
    browser.click("button", "Change the password")
    browser.fill(password="new", repeated="new\n")
    browser.sees_part("#notice", "Changed")
    browser.click("button", "Edit the tags")
    browser.fill(administrator=False, otherTags="\n")
    browser.sees_part(".question", "your own user")
    browser.go("users")
    browser.go("users", name)
    browser.click("button", "Delete")
    browser.agree(name, "1 vhost", "0 connections", "your own user")
    browser.sees("#refusal", "You deleted your own user.")
    assert status(shared_server, "users", name) == 404


def test_permissions_are_set_replaced_and_cleared_one_by_one(page, shared_server):
    name = add_user(shared_server)
    for exchange in "amq.topic", "other":
        change(shared_server, "PUT", "topic-permissions", "/", name, exchange=exchange, write="a", read="b")
    page.go("users", name)
    page.click("button", "Add a permission")
    page.fill(vhost="/", configure="", write="^jobs$\n")
    page.agree("Replace", name, 'configure ".*"')
    wait_until(lambda: page.rows("Permissions") == [
        {"Vhost": "/", "Configure": "nothing", "Write": "^jobs$", "Read": ".*"}], "the new patterns")
    page.click("button", "Clear", row="other")
    page.agree(name, '"other"', 'vhost "/"')
    page.sees_part("#notice", "Cleared")
    assert [each["exchange"] for each in read(shared_server, f"users/{name}/topic-permissions")] == ["amq.topic"]


def test_a_vhost_is_added_edited_protected_and_deleted(page, shared_server):
    page.go("vhosts")
    page.click("button", "Add a vhost")
    page.fill(name="/\n")
    page.sees_part(".refusal", "exists already")
    page.fill(description=MARKUP, default_queue_type="quorum", name="shop\n")
    page.click("a", "shop")
    page.click("button", "Protect from deletion")
    page.sees("button", "Allow deletion")
    page.click("button", "Edit")
    page.fill(tags="eu, live\n")
    page.sees("dd", "eu, live")
    vhost = read(shared_server, "vhosts/shop")
    assert (vhost["description"], vhost["default_queue_type"], vhost["protected_from_deletion"]) == (MARKUP, "quorum", True)
    page.click("button", "Delete")
    page.sees_part("#notice", "protected")

    page.click("button", "Allow deletion")
    page.sees("button", "Protect from deletion")
    change(shared_server, "PUT", "queues", "shop", "orders", durable=True)
    for _ in range(2):
        api.publish(shared_server, "shop", "amq.default", "orders", "x")
    page.click("button", "Delete")
    page.agree('"shop"', "1 queue and 2 messages")
    page.sees("h1", "Vhosts")
    assert status(shared_server, "vhosts", "shop") == 404


def test_a_vhost_with_its_own_database_shows_its_state_on_another_server(browser, make_server, template, amqp):
    first, second = make_server().start(), make_server().start()
    with template.clone() as own:
        browser.open(second)
        browser.go("vhosts")
        browser.click("button", "Add a vhost")
        browser.fill(name="shop", hasDatabase=True, database=own.conninfo + "\n")
        browser.sees_part("#notice", "Added")
        t = amqp(at(first, "shop"))
        t.put(t.queue(), "one")

        def shown():
            browser.refresh()
            return [(row["State"], row["Database"], row["Ready"]) for row in browser.rows("vhosts") if row["Name"] == "shop"]
        browser.look_away()
        wait_until(lambda: shown() == [("running", "its own", "1")], "the vhost's row")
        assert own.name not in browser.driver.page_source
        run_once(template.maintenance, f"alter database {own.name} allow_connections false")
        run_once(template.maintenance, f"select pg_terminate_backend(pid) from pg_stat_activity where datname = '{own.name}'")
        wait_until(lambda: shown() == [("database down", "its own", "1")], "the outage")
        run_once(template.maintenance, f"alter database {own.name} allow_connections true")
        browser.go("vhosts", "shop")
        browser.find(".charts")
        browser.click("button", "Delete")
        browser.agree("1 queue and 1 message stay in its own database", "1 connection")
        browser.sees_part("#notice", "Deleted")


def test_a_user_is_offered_only_what_their_tags_allow(browser, shared_server):
    change(shared_server, "PUT", "vhost-limits", "/", "max-queues", value=900)
    browser.open(shared_server, add_user(shared_server, tags="management"), PASSWORD)
    browser.sees("#menu a", "Policies")
    assert not {"Users", "Shovels", "Federation", "Definitions"} & set(browser.texts("#menu a"))
    browser.go("shovels")
    browser.sees_part("#view p", "needs the policymaker or monitoring tag")
    browser.go("limits")
    browser.sees("td", "900")
    assert not browser.texts("td button")
    browser.go("policies")
    browser.click("button", "Add a policy")
    browser.sees_part("#notice", "needs the policymaker tag")


def test_clearing_the_topic_permission_of_an_empty_name_spares_the_others(page, shared_server):
    name = add_user(shared_server)
    for exchange in "", "amq.topic":
        change(shared_server, "PUT", "topic-permissions", "/", name, exchange=exchange, write=f"^{exchange}$", read="b")
    page.go("users", name)
    page.click("button", "Clear", row="^$")
    page.agree()
    page.sees_part("#notice", "Nothing was changed")
    assert len(read(shared_server, f"users/{name}/topic-permissions")) == 2


def test_an_edit_does_not_give_back_a_cleared_permission(page, shared_server):
    name = add_user(shared_server)
    page.go("users", name)
    page.click("button", "Edit", row="/")
    change(shared_server, "DELETE", "permissions", "/", name)
    page.click("dialog button", "Save")
    page.sees_part(".refusal", "no longer exists")
    page.click("dialog button", "Cancel")
    page.go("users", filter="no access")
    page.sees("td a", name)


def test_an_edit_does_not_give_back_a_cleared_limit(page, shared_server):
    name = add_user(shared_server)
    change(shared_server, "PUT", "user-limits", name, "max-channels", value=7)
    page.go("users", name)
    page.click("button", "Edit", row="max-channels")
    page.click("dialog button", "Save")
    page.sees_part("#notice", "to 7.")
    page.click("button", "Edit", row="max-channels")
    change(shared_server, "DELETE", "user-limits", name, "max-channels")
    page.click("dialog button", "Save")
    page.sees_part(".refusal", "no longer exists")
    page.click("dialog button", "Cancel")
