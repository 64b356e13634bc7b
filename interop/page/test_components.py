"""The table and the form that every view uses, given rows and fields by the test."""

import pytest
from selenium.webdriver import Keys

from support.browser import MARKUP, PHONE, WIDE
from support.waiting import wait_until

MOUNT = """
const done = arguments[0], part = name => import(`./page/${name}.js`);
Promise.all(["core/view", "core/json", "components/table", "components/columns", "components/action", "components/form"].map(part))
  .then(modules => {
    const {showView, toJson, table, textColumn, numberColumn, vhostColumn, actionButton, form} = Object.assign({}, ...modules);
    window.calls = [];
    window.things = table({
      noun: ["thing", "things"], key: row => row.name,
      columns: [textColumn("Name", row => row.name), vhostColumn, numberColumn("Size", row => row.size)],
      selectionActions: rows => actionButton({label: "Take", run: () => calls.push(rows.map(row => row.name))}),
      actions: row => actionButton({label: "Delete", run: () => calls.push(row.name),
                                    question: () => ({title: "Sure?", text: row.name, confirm: "Yes"})})});
    const inline = form({submit: "Send", ignoresEnter: true, run: values => (calls.push(toJson(values)), "Sent."),
                         fields: [{name: "count", label: "Count", type: "number"}, {name: "table", label: "Table", type: "table"}]});
    showView({title: "Things", content: [things.element, inline.element], async refresh() {}});
    done();
  });
"""
ROWS = [{"name": f"n{number}", "vhost": "ab"[number % 2], "size": number * 7 % 160} for number in range(160)]


@pytest.fixture
def things(page):
    page.go("nowhere")
    page.driver.execute_async_script(MOUNT)
    give(page, ROWS)
    return page


def give(page, rows):
    page.driver.execute_script("things.show(arguments[0])", rows)


def names(page):
    return [row["Name"] for row in page.rows("things")]


def calls(page):
    return page.driver.execute_script("return calls")


def test_filter_order_and_page_follow_back(things):
    things.click("th button", "Size")
    assert [row["Size"] for row in things.rows("things")][:2] == ["159", "158"]
    things.click("button", "Next")
    second_page = names(things)
    things.type("[type=search]", "n15")
    things.sees(".count", "11 of 160 things")
    things.click("label", "Exact")
    assert names(things) == ["n15"]
    things.type("[type=search]", "nothing")
    things.sees(".list p", "No thing matches the filter.")
    things.go("nowhere", vhost="b", sort="-Name", page=2)
    assert names(things) == [f"n{number}" for number in range(59, 0, -2)]
    for _ in range(4):
        things.driver.back()
        if "filter" not in things.driver.current_url:
            break
    wait_until(lambda: names(things) == second_page)
    assert things.find("[type=search]").get_property("value") == ""


def test_rows_stay_under_the_pointer_and_the_page_stays_too(things):
    things.go("nowhere", page=3)
    pointer = things.point_at("button", "Delete", row="n110")
    give(things, [row for row in ROWS if row["name"] not in ("n3", "n105")])
    assert things.texts("tr.gone td:nth-child(2)") == ["n105"]
    pointer.double_click().perform()
    things.agree("n110")
    wait_until(lambda: calls(things) == ["n110"])
    things.look_away()
    wait_until(lambda: names(things)[:5] == ["n101", "n102", "n103", "n104", "n106"])
    give(things, ROWS[:60])
    things.sees(".list span", "Page 2 of 2")


def test_a_selection_and_the_focus_follow_their_rows(things):
    things.find("[aria-label='Select n2']").send_keys(" ")
    things.find("[aria-label='Select n4']").send_keys(" ")
    give(things, [ROWS[4], ROWS[3], ROWS[1]])
    assert things.driver.switch_to.active_element.get_attribute("aria-label") == "Select n4"
    things.click("button", "Take")
    assert calls(things) == [["n4"]]


def test_headers_and_figures_stay_in_view(things):
    give(things, [{**row, "name": MARKUP + "x" * 200 + row["name"]} for row in ROWS])
    for size in (1360, 500), PHONE:
        things.resize(size)
        things.driver.execute_script("scrollTo(0, 900)")
        wait_until(lambda: things.driver.execute_script(
            "return document.querySelector('thead').getBoundingClientRect().top === 0 &&"
            "document.documentElement.scrollWidth <= innerWidth"), f"the table to fit {size}")


def test_a_form_sends_exact_values_once_and_only_by_its_button(things):
    give(things, [])
    things.fill(count="12x" + Keys.ENTER)
    assert things.texts(".refusal") == [""]
    things.click("button", "Send")
    things.sees(".refusal", 'Count: "12x" is not a number.')
    things.fill(count="-9223372036854775807")
    things.add_entry("Table", "__proto__", "1234567890123456789", "Number")
    things.add_entry("Table", "list", "[9007199254740993]", "JSON")
    things.double_click("button", "Send")
    things.sees("#notice span", "Sent.")
    assert calls(things) == ['{"count":-9223372036854775807,"table":{"__proto__":1234567890123456789,"list":[9007199254740993]}}']


def test_a_row_that_grows_moves_none_under_the_pointer(things):
    pointer = things.point_at("button", "Delete", row="n5")
    give(things, [{**ROWS[0], "vhost": "long " * 100}, *ROWS[1:]])
    pointer.click().perform()
    things.agree("n5")
    things.look_away()
    things.sees_part("td", "long long")


def test_a_list_says_when_it_is_held_back(things):
    things.point_at("button", "Delete", row="n5")
    give(things, [{**row, "size": 1} for row in ROWS])
    assert (things.rows("things")[0]["Size"], things.texts(".held")) == ("1", [])
    give(things, [{"name": "new", "vhost": "a", "size": 0}, *ROWS])
    things.sees_part(".held", "Paused")
    things.look_away()
    wait_until(lambda: names(things)[0] == "new" and not things.texts(".held"))


def test_the_banner_covers_neither_the_menu_nor_the_end_of_the_view(things):
    for size, selector in (PHONE, "form button.primary"), (WIDE, "#logout"):
        things.resize(size)
        assert things.driver.execute_async_script("""
            const [selector, done] = arguments, control = document.querySelector(selector);
            import("./page/core/banner.js").then(({setBanner}) => {
              setBanner("view", Array(7).fill("Down. ".repeat(10)));
              scrollTo(0, 1e6);
              const {x, y, width, height} = control.getBoundingClientRect();
              done(document.elementFromPoint(x + width / 2, y + height / 2) === control);
            })""", selector), size


def test_a_double_click_does_nothing_in_the_dialog_that_it_opens(things):
    assert things.driver.execute_async_script("""
        import("./page/components/form.js").then(({openForm}) => {
          const {element} = openForm("Title", {submit: "Go", fields: [{name: "all", label: "All", type: "checkbox"}]});
          const click = (target, detail) => target.dispatchEvent(new MouseEvent("click", {detail, bubbles: true, cancelable: true}));
          for (const target of element.querySelectorAll("input, button")) click(target, 2);
          const seen = [element.closest("dialog").open, element.elements.all.checked];
          click(element.elements.all, 1);
          arguments[0]([...seen, element.elements.all.checked]);
        })""") == [True, False, True]
