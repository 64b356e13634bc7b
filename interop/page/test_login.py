"""The page's policy, logging in and out, and a server that stops answering."""

from urllib.request import urlopen

from support import accounts
from support.server import frozen
from support.waiting import wait_until


def test_the_page_may_load_nothing_from_elsewhere(page):
    with urlopen(page.url) as reply:
        rules = dict(rule.split(maxsplit=1) for rule in reply.headers["Content-Security-Policy"].split(";"))
    assert rules["default-src"] == rules["frame-ancestors"] == "'none'"
    assert set(rules.values()) == {"'none'", "'self'", "'script'"}


def test_a_refused_login_says_why(browser, shared_server):
    user = accounts.add_user(shared_server, "zoë")
    browser.open(shared_server, user=None)
    browser.log_in(user, "wrong")
    browser.sees("#refusal", "Wrong user or password.")
    browser.log_in(user, accounts.PASSWORD)
    browser.sees_part("#refusal", "needs the tag management")


def test_the_next_user_learns_nothing_of_the_last_ones_places(page, shared_server):
    user = accounts.add_user(shared_server, tags="management")
    page.go("queues", "/", "first secret")
    page.go("queues", "/", "second secret")
    page.click("button", "Log out")
    page.log_in(user, accounts.PASSWORD)
    page.sees("#user", user)
    assert "secret" not in page.driver.current_url + page.driver.page_source
    page.driver.back()
    page.sees("#user", user)
    wait_until(lambda: "secret" not in page.driver.current_url + page.driver.page_source)


def test_a_changed_password_and_a_lost_tag_are_explained(browser, shared_server):
    user = accounts.add_user(shared_server, tags="management")
    browser.open(shared_server, user, accounts.PASSWORD)
    accounts.add_user(shared_server, user, tags="management", **accounts.rabbitmq_hash("other"))
    browser.sees_part("#refusal", "your password has changed")
    browser.log_in(user, "other")
    browser.sees("#user", user)
    accounts.add_user(shared_server, user, **accounts.rabbitmq_hash("other"))
    browser.sees_part("#refusal", "has lost the management tag")


def test_a_frozen_server_is_noticed(page, shared_server):
    with frozen(shared_server):
        page.sees_part("#banner", "The server gave no answer in 4 s. What you see is from")
    wait_until(lambda: not page.texts("#banner"), "the banner to go")


def test_back_does_not_bring_up_a_page_that_the_browser_kept_of_the_last_user(page):
    page.go("publish")
    page.fill(body="secret")
    page.driver.get(page.url + "?again")
    page.click("button", "Log out")
    page.log_in("guest", "guest")
    page.sees("#user", "guest")
    page.driver.back()
    wait_until(lambda: "publish" not in page.driver.current_url and page.texts("h1") == ["Overview"], "a fresh page")
