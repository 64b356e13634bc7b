"""Policies, shovels, federation and definitions."""

import json
from base64 import b64encode
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from support.accounts import PASSWORD, add_user, change, url_of
from support.browser import MARKUP
from support.nodes import read
from support.waiting import wait_until

LARGE = 1234567890123456789
IN_URI = quote(PASSWORD)


@pytest.fixture(autouse=True)
def vhost(shared_server):
    change(shared_server, "PUT", "vhosts", "v")
    yield
    change(shared_server, "DELETE", "vhosts", "v")


def sees_row(page, label, **cells):
    def is_there():
        page.refresh()
        return any(all(text in row[title] for title, text in cells.items()) for row in page.rows(label))
    page.look_away()
    wait_until(is_there, f"{cells} in {label}")


def test_a_policy_is_added_once_edited_and_deleted_with_its_reach_shown(page, shared_server):
    for name in "jobs.a", "jobs.b", "other":
        change(shared_server, "PUT", "queues", "v", name)
    page.go("policies")
    for outcome in "Added", "exists already":
        page.click("button", "Add a policy")
        page.fill(vhost="v", name=MARKUP, pattern="^jobs")
        page.click("button.offer", "max-length-bytes")
        page.press(f"{LARGE}\n")
        page.sees_part("#notice, .refusal", outcome)
    page.click("dialog button", "Cancel")
    page.click("button", "Edit", row=MARKUP)
    page.fill(priority="3\n")
    sees_row(page, "Policies", Priority="3", Queues="2", Exchanges="0")
    assert read(shared_server, "policies/v")[0]["definition"] == {"max-length-bytes": LARGE}
    page.click("button", "Delete", row=MARKUP)
    page.agree(MARKUP, 'vhost "v"', "2 queues")
    page.sees("p", "No policies.")

    page.click("button", "Add an operator policy")
    page.fill(vhost="v", name="cap", pattern=".*")
    page.click("button.offer", "max-length")
    page.press("5\n")
    sees_row(page, "Operator policies", Name="cap", Queues="3")


def test_a_shovel_is_added_and_shows_why_it_stopped(page, shared_server):
    page.go("shovels")
    page.click("button", "Add a shovel")
    page.fill(vhost="v", name="move", **{"src-uri": "amqp:///v", "src-queue": "a", "dest-uri": "amqp:///v", "dest-queue": "b\n"})
    sees_row(page, "shovels", State="running", Source="queue a")
    assert read(shared_server, "parameters/shovel/v/move")["value"] == {
        "src-uri": "amqp:///v", "src-queue": "a", "dest-uri": "amqp:///v", "dest-queue": "b"}
    page.click("button", "Restart", row="move")
    page.agree('"move"')
    page.sees_part("#notice", "Restarted")
    page.click("button", "Edit", row="move")
    page.fill(**{"dest-uri": "amqp:///nowhere", "dest-queue": "b\n"})
    page.sees_part(".refusal", "nowhere")
    page.fill(**{"dest-uri": f"amqp://guest:guest@{shared_server.host}:{shared_server.port}/nowhere", "dest-queue": "b\n"})
    sees_row(page, "shovels", State="nowhere")
    page.click("button", "Delete", row="move")
    page.agree('"move"', 'vhost "v"')
    page.sees("p", "No shovels.")


def test_an_edit_keeps_passwords_and_keys_and_shows_no_password(page, shared_server):
    uri = url_of(shared_server, add_user(shared_server), PASSWORD)
    value = {"src-uri": [uri], "src-queue": "in", "dest-uri": "amqp:///v", "dest-exchange": "amq.fanout",
             "dest-exchange-key": "", "prefetch-count": 5, "src-delete-after": 70, "src-predeclared": False,
             "dest-publish-properties": {"timestamp": LARGE}}
    change(shared_server, "PUT", "parameters", "shovel", "v", "s", value=value)
    page.go("shovels")
    page.click("button", "Edit", row="s")
    shown = page.find("[name=src-uri]").get_property("value")
    assert shown == uri.replace(IN_URI, "******") and IN_URI not in page.texts("main")[0]
    page.fill(**{"src-uri": shown + "?heartbeat=5", "src-queue": "in2\n"})
    page.sees_part(".refusal", "Type the password")
    page.fill(**{"src-uri": shown, "src-queue": "in2\n"})
    page.sees_part("#notice", "Saved")
    assert read(shared_server, "parameters/shovel/v/s")["value"] == value | {"src-queue": "in2"}

    page.open(shared_server, add_user(shared_server, tags="policymaker", vhost="v"), PASSWORD)
    page.go("shovels")
    page.click("button", "Edit", row="s")
    page.click("dialog button", "Save")
    page.sees_part(".refusal", "Type the password")


def test_an_upstream_and_a_set_give_a_link(page, shared_server):
    change(shared_server, "PUT", "exchanges", "v", "news", type="fanout")
    change(shared_server, "PUT", "policies", "v", "f", pattern="^news$", definition={"federation-upstream-set": "some"})
    page.go("federation")
    page.click("button", "Add an upstream")
    page.fill(vhost="v", uri=url_of(shared_server, add_user(shared_server), PASSWORD), name="up\n")
    page.sees_part("#notice", "Added the upstream")
    page.click("button", "Add an upstream set")
    page.fill(vhost="v", members='{"upstream": "up", "exchange": "amq.fanout"}', name="some\n")
    sees_row(page, "Links", State="running", From="exchange amq.fanout")
    assert IN_URI not in page.texts("main")[0]
    page.click("button", "Restart")
    page.sees_part("#notice", "Restarted")
    page.click("[aria-label^='Delete upstream \"up\"']")
    page.agree('"up"', 'vhost "v"', "1 link")
    page.sees("p", "No upstreams.")


def test_a_file_is_checked_imported_and_exported_exactly(page, shared_server, tmp_path):
    queue = {"name": "größe", "durable": True, "arguments": {"x-max-length-bytes": LARGE}}
    text = json.dumps({"queues": [queue], "exchanges": [{"name": MARKUP, "type": "x-odd"}]}, indent=1, ensure_ascii=False)
    (saved := tmp_path / "shop.json").write_bytes(("\ufeff" + text.replace("\n", "\r\n")).encode())
    page.go("definitions")
    (wide := tmp_path / "wide.json").write_text(text, encoding="utf-16")
    page.find("[name=file]").send_keys(str(wide))
    page.click("button", "Check")
    page.sees_part(".refusal", "Save it as UTF-8")
    page.find("[name=file]").send_keys(str(saved))
    page.click("form:has([name=file]) select")
    page.press("v\n")
    page.click("button", "Check")
    sees_row(page, "Findings", Name=MARKUP, Verdict="blocks")
    page.click("button", "Import")
    page.sees_part("#notice", "cannot be imported")
    page.fill(skips=True)
    page.click("button", "Check")
    sees_row(page, "Findings", Name=MARKUP, Verdict="left out")
    assert read(shared_server, "queues/v") == []
    page.click("button", "Import")
    page.agree('"shop.json" into vhost "v"', "1 queue", "1 item")
    page.sees_part("#notice", "Imported")
    assert read(shared_server, f"queues/v/{quote(queue['name'])}")["arguments"]["x-max-length-bytes"] == LARGE

    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    page.fill(vhost="v")
    page.click("button", "Download")
    exported = wait_until(lambda: [each.read_bytes() for each in tmp_path.glob("definitions-v-*.json") if each.stat().st_size],
                          "the download")
    asked = Request(f"{page.url}api/definitions/v", headers={"Authorization": f"Basic {b64encode(b'guest:guest').decode()}"})
    with build_opener(ProxyHandler({})).open(asked) as answer:
        assert exported == [answer.read()]


def test_a_shovel_keeps_line_breaks_in_an_edit_and_warns_of_its_ack_mode(page, shared_server):
    value = {"src-uri": "amqp:///v", "src-queue": "a", "dest-uri": "amqp:///v", "dest-queue": "b",
             "ack-mode": "no-ack", "src-consumer-name": "two\nlines"}
    change(shared_server, "PUT", "parameters", "shovel", "v", "s", value=value)
    page.go("shovels")
    page.click("button", "Edit", row="s")
    page.click("dialog button", "Save")
    page.sees_part("#notice", "Saved")
    assert read(shared_server, "parameters/shovel/v/s")["value"] == value
    page.click("button", "Delete", row="s")
    page.agree("no-ack", "may be lost")
