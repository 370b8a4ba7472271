#!/usr/bin/python3 -B
"""An operator's main jobs, done in Chromium against real dispatchers."""

from urllib.parse import urlencode

from browser import Browser
from servers import PASSWORD, Console, Host, ServerTest, run_tests, start_database, start_group, wait_until, with_users

ENTER, ESCAPE = "\ue007", "\ue00c"
PAGES = ["overview", "queues", "subscriptions", "topics", "dead-letters", "hosts", "names", "users", "transactions"]
PAGES += ["settings"]


def markup(where: str) -> str:
    """With no blank or dot, so that it will do as a name too."""
    return f"<img/src=x/onerror=alert(1)></td>\"'&amp;#?%41{where}"


def page(name: str, /, **state: str) -> str:
    return f"#/{name}?{urlencode(state)}"


class Jobs(ServerTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.host = Host(
            cls.shared, markup("host"), with_users() + "max_deliveries = 1\ntopic.quotes.last_value_key = symbol"
        )
        cls.console = Console(cls.host)
        cls.browser = Browser()
        cls.shared.callback(cls.browser.driver.quit)

    def setUp(self):
        super().setUp()
        if not self.browser.driver.current_url.startswith(self.console.base) or "the token" not in self.footer():
            self.enter(self.console)

    def tearDown(self):
        self.assertEqual(self.browser.errors(), [])

    def footer(self):
        return self.browser.script("return document.querySelector('.who')?.textContent ?? ''")

    def enter(self, console):
        # A page that is already open would name the new login before it is drawn again for it.
        self.browser.driver.get("about:blank")
        self.browser.driver.get(console.address)
        self.browser.sees("Logged in with the token")

    def test_the_token_leaves_the_address_and_the_history(self):
        self.enter(self.console)
        self.browser.script("window.drawn = document.querySelector('main > .page')")
        self.browser.driver.get(self.console.address)
        self.browser.wait(lambda: self.browser.script("return !drawn.isConnected"), "the open page ignores the token")
        entries = self.browser.driver.execute_cdp_cmd("Page.getNavigationHistory", {})["entries"]
        self.assertEqual([entry["url"] for entry in entries if self.console.token in entry["url"]], [])
        self.assertNotIn(
            self.console.token, self.browser.script("return JSON.stringify(localStorage) + document.cookie")
        )

    def test_create_send_read_move_and_delete(self):
        browser = self.browser
        browser.go("#/queues")
        browser.click("New queue")
        browser.fill("Name", " life ")
        browser.confirm("Create")
        browser.click("Send a message")
        browser.fill("Kind of body", "map")
        browser.fill("Body", '{"id": 9007199254740993}')
        browser.click("Add a property")
        browser.fill("Property name", "qty")
        browser.fill("Property type", "long")
        browser.fill("Property value", "many")
        browser.click("Send")
        browser.sees('"qty"')
        browser.fill("Property value", "\b\b\b\b-9223372036854775807")
        browser.confirm("Send")
        [message] = self.host.browse("life")
        self.assertEqual(message["map"], {"id": {"long": "9007199254740993"}})
        self.assertEqual(message["properties"], {"qty": {"long": "-9223372036854775807"}})
        browser.sees("there is no consumer")
        browser.click("mapid: 9007199254740993")
        browser.sees(message["id"], "9007199254740993", "-9223372036854775807")
        browser.press(ESCAPE)

        browser.click("Pause")
        browser.click("Resume")
        browser.click("Move messages")
        browser.fill("To the queue", "afterlife")
        browser.confirm("Move 1 message")
        self.assertEqual(len(self.host.browse("afterlife")), 1)
        browser.go(page("queue", name="afterlife"))
        browser.click("Delete queue")
        browser.sees("1 message will be lost")
        browser.confirm("Delete the queue")
        self.assertNotIn("afterlife", [queue["name"] for queue in self.host.admin("queue", "list")])

    def test_each_kind_of_body_is_readable(self):
        bodies = {
            '"n": 9007199254740993': {"text": '{"n":9007199254740993,"s":"a, b: {c}"}'},
            "000000  00 ff 10": {"bytes": "AP8Q"},
            "ac ed 00 05": {"object": "rO0ABXA="},
            "float\t1.5": {"stream": [{"float": 1.5}]},
            "the end": {"text": "x" * 20_000 + " the end"},
        }
        self.host.send("queue:kinds", *bodies.values())
        for shown, message in zip(bodies, self.host.browse("kinds"), strict=True):
            self.browser.go(page("queue", name="kinds", message=message["id"]))
            self.browser.sees(message["id"], shown)
        self.browser.press(ESCAPE)

    def test_a_purge_takes_no_more_than_it_said(self):
        browser = self.browser
        self.host.send("queue:stake", *[{"text": f"m{n}", "properties": {"n": n}} for n in range(5)])
        browser.go(page("queue", name="stake"))
        browser.fill("Selector", "n >= 3" + ENTER)
        browser.sees("Messages 1\u20132")
        browser.click("Purge")
        browser.sees("2 messages will be deleted")
        browser.press(ENTER)
        self.assertEqual(len(self.host.browse("stake")), 5)
        browser.click("Purge")
        browser.sees("2 messages will be deleted")
        self.host.send("queue:stake", {"text": "newer", "properties": {"n": 9}})
        browser.confirm("Delete 2 messages")
        self.assertEqual(self.host.texts("stake"), ["m0", "m1", "m2", "newer"])

    def test_chosen_dead_letters_are_requeued_or_deleted(self):
        browser = self.browser
        self.host.send("queue:work", "again", "useless", "undecided")
        self.host.attempt("zjms-recv", "queue:work", "--drain", "--exec", "false")
        browser.go("#/overview")
        browser.sees("There are dead letters")
        browser.go("#/dead-letters")
        browser.click("DLQ.work")
        browser.sees("undecided", "Why it failed")
        browser.click("Choose this message", row="again")
        browser.click("Requeue")
        browser.confirm("Requeue 1 message")
        browser.sees("Messages 1\u20132")
        browser.click("Choose this message", row="useless")
        browser.sees("1 chosen")
        browser.click("Delete")
        browser.confirm("Delete 1 message")
        self.assertEqual((self.host.texts("work"), self.host.texts("DLQ.work")), (["again"], ["undecided"]))

    def test_a_message_that_failed_in_two_subscriptions_is_chosen_apart(self):
        browser = self.browser
        readers = [("zjms-recv", "topic:twice", "--durable", name, "--client-id", "c", "--drain") for name in "AB"]
        for reader in readers:
            self.host.run(*reader)
        self.host.send("topic:twice", "poison")
        for reader in readers:
            self.host.attempt(*reader, "--exec", "false")
        browser.go(page("queue", name="DLQ.twice"))
        browser.click("Choose this message", row="B: ")
        browser.click("Delete")
        browser.confirm("Delete 1 message")
        [left] = self.host.browse("DLQ.twice")
        self.assertEqual(left["properties"]["JMS_zjms_subscription"], "A")

    def test_a_whole_page_is_chosen(self):
        self.host.send("queue:many", *map(str, range(26)))
        self.browser.go(page("queue", name="many"))
        self.browser.click("Choose all on this page")
        self.browser.click("Delete")
        self.browser.confirm("Delete 25 messages")
        self.assertEqual(self.host.texts("many"), ["25"])

    def test_a_subscription_is_paused_purged_and_deleted(self):
        browser = self.browser
        self.host.run("zjms-recv", "topic:feed.>", "--shared", "pool", "--durable", "pool", "--drain")
        self.host.send("topic:feed.one", "1", "2")
        browser.go("#/subscriptions")
        browser.click("pool")
        browser.sees("there is no consumer", "Messages 1\u20132")
        browser.click("Pause")
        browser.find("button", "Resume")
        browser.click("Purge")
        browser.confirm("Delete 2 messages")
        [row] = [row for row in self.host.admin("subscription", "list") if row["name"] == "pool"]
        self.assertEqual((row["paused"], row["depth"]), (True, 0))
        browser.click("Delete subscription")
        browser.confirm("Delete the subscription")
        self.assertNotIn("pool", [row["name"] for row in self.host.admin("subscription", "list")])

    def test_a_topic_is_watched_until_the_page_is_left(self):
        self.browser.go(page("topic", name="ticks.>"))
        self.browser.fill("Selector", "wanted" + ENTER)
        wait_until(lambda: self.console.get("commands/topic.subscribers", topic="ticks.>")["rows"])
        self.host.send("topic:ticks.tin", "passed over", {"text": markup("live"), "properties": {"wanted": True}})
        self.browser.sees(markup("live"), "ticks.tin", "1 seen")
        self.browser.go("#/topics")
        wait_until(lambda: not self.console.get("commands/topic.subscribers", topic="ticks.>")["rows"])

    def test_one_last_value_is_removed(self):
        self.host.send(
            "topic:quotes", *[{"text": "1", "properties": {"symbol": key}} for key in ("tin", markup("key"))]
        )
        self.browser.go(page("topic", name="quotes"))
        self.browser.sees("only the last value of each key is kept")
        self.browser.click("Remove", row=markup("key"))
        self.browser.confirm("Remove")
        self.assertEqual([row["key"] for row in self.host.admin("topic", "values", "quotes")], ["tin"])

    def test_whatever_users_choose_stays_text(self):
        host, browser = self.host, self.browser
        queue, topic, subscription, client = (markup(what) for what in ("queue", "topic", "subscription", "client"))
        selector = "a <> '<img src=x>'"
        headers = {"type": markup("type"), "correlation_id": markup("id"), "reply_to": f"queue:{markup('reply')}"}
        message = {"map": {markup("key"): markup("entry")}, "properties": {"a": markup("value")}, **headers}
        host.send(f"queue:{queue}", message, markup("body"))
        host.admin("bind", markup("name"), f"queue:{queue}")
        host.spawn("zjms-recv", f"queue:{queue}", "--selector", "a = '<img src=y>'", "--client-id", markup("consumer"))
        host.spawn("zjms-recv", f"topic:{topic}", "--selector", selector)
        host.run("zjms-recv", f"topic:{topic}", "--durable", subscription, "--client-id", client, "--drain")
        host.send(f"topic:{topic}", markup("kept"))
        host.send("queue:DLQ.markup", {"text": "x", "properties": {"JMS_zjms_reason": markup("reason")}})
        host.add_user("marked", f"send queue:{queue}")
        details = [markup(what) for what in ("type", "id", "reply", "key", "entry", "value")]
        for address, texts in [
            ("#/overview", [markup("host")]),
            (page("queues", search="<img"), [queue]),
            (page("queue", name=queue), [queue, markup("body"), markup("consumer"), "a = '<img src=y>'"]),
            (page("queue", name=queue, message=host.browse(queue)[0]["id"]), details),
            (page("queue", name=queue, selector="<img src=z>"), ["This cannot be shown"]),
            (page("queue", name="DLQ.markup"), [markup("reason")]),
            (page("queue", name=markup("missing")), [markup("missing"), "There is no such queue"]),
            ("#/subscriptions", [subscription, client, topic]),
            (page("subscription", name=subscription, client_id=client), [subscription, client, markup("kept")]),
            (page("topic", name=topic), [topic, selector, subscription]),
            ("#/names", [markup("name"), queue]),
            ("#/users", [queue]),
            ("#/hosts", [markup("host")]),
            ("#/settings", [markup("host")]),
        ]:
            browser.go(address)
            browser.sees(*texts)
            self.assertEqual(browser.script("return document.querySelectorAll('img').length"), 1, address)

    def test_keys_reach_a_queue_and_the_address_keeps_the_view(self):
        browser = self.browser
        for name, depth in [("keys.a", 1), ("keys.b", 2)]:
            self.host.send(f"queue:{name}", *["m"] * depth)
        wait_until(lambda: [row["depth"] for row in self.console.get("queues", name="keys.b")["rows"]] == [2])
        browser.go("#/hosts")
        browser.press("gq")
        browser.sees("keys.b")
        browser.press("/keys.")
        browser.wait(lambda: browser.driver.current_url.endswith("search=keys."))
        browser.sees("1\u20132 of 2")
        browser.click("Depth")
        browser.driver.refresh()
        browser.sees("1\u20132 of 2")
        self.assertEqual(browser.find("input", "Search the queues").get_attribute("value"), "keys.")
        browser.press("jj", ENTER)
        browser.wait(lambda: browser.driver.title.startswith("keys.a"))

    def test_names_and_branches_are_managed(self):
        browser = self.browser
        browser.go("#/names")
        browser.click("Bind a name")
        browser.fill("Name", "jms/Orders")
        browser.fill("Destination", "queue:orders")
        browser.confirm("Bind")
        self.assertEqual(self.host.run("zjms-admin", "lookup", "jms/Orders"), "queue:orders\n")
        browser.click("Unbind", row="jms/Orders")
        browser.confirm("Unbind")
        self.assertEqual(self.host.admin("names", "jms/"), [])

        self.host.prepare_branch("7:ab:cd", "settled")
        browser.go("#/transactions")
        browser.click("Commit", row="7:ab:cd")
        browser.sees("1 sent message will be delivered")
        browser.confirm("Commit")
        browser.click("Forget")
        browser.confirm("Forget")
        self.assertEqual((self.host.texts("settled"), self.host.admin("xa", "list")), (["prepared"], []))

    def test_a_user_with_too_few_rights_is_told_so(self):
        browser = self.browser
        self.host.send("queue:public", "readable")
        self.host.send("queue:private", "classified")
        browser.go("#/users")
        browser.click("New user")
        browser.fill("Name", "viewer")
        browser.fill("Password", PASSWORD)
        browser.confirm("Add")
        browser.click("Grant", row="viewer")
        browser.fill("Right", "receive")
        browser.fill("On", "queue:public")
        browser.confirm("Grant")
        browser.click("Log out")
        browser.fill("User", "viewer")
        browser.fill("Password", PASSWORD + "x" + ENTER)
        browser.wait(lambda: browser.script("return document.querySelector('.error').textContent"))
        browser.fill("Password", "\b" + ENTER)
        browser.sees("Logged in as viewer", "You do not have the right")
        browser.wait(lambda: "Settings" not in browser.text(), "it offers the settings")
        browser.go("#/queues")
        browser.sees("public", "1\u20131 of 1")
        browser.click("public")
        browser.sees("readable")
        for unwanted in ["Purge", "Pause", "Send a message", "Choose all", "You do not have the right"]:
            self.assertNotIn(unwanted, browser.text())
        self.host.admin("user", "grant", "viewer", "manage", "queue:public")
        browser.sees("Purge", "Choose all")
        browser.click("Purge")
        browser.sees("1 message will be deleted")
        self.host.admin("user", "revoke", "viewer", "manage", "queue:public")
        browser.click("Delete 1 message")
        browser.sees("viewer may not")
        self.assertTrue(browser.script("return document.querySelector('dialog footer .danger').disabled"))
        browser.go(page("queue", name="private"))
        browser.sees("There is no such queue")
        self.assertEqual(self.host.texts("public"), ["readable"])

    def test_every_page_fits_a_narrow_screen_and_the_theme_changes(self):
        browser = self.browser
        name = "narrow" * 30
        self.host.send(f"queue:{name}", "wide" * 100)
        metrics = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        browser.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.addCleanup(browser.driver.execute_cdp_cmd, "Emulation.clearDeviceMetricsOverride", {})
        for address in [*(f"#/{each}" for each in PAGES), page("queue", name=name), page("topic", name=name)]:
            browser.go(address)
            browser.wait(lambda: browser.script("return !document.querySelector('[aria-busy]')"))
            self.assertLessEqual(browser.script("return document.documentElement.scrollWidth"), 360, address)
        colour = "return getComputedStyle(document.body).backgroundColor"
        before = browser.script(colour)
        browser.click("Theme")
        self.assertNotEqual(browser.script(colour), before)

    def test_it_shows_a_standby_and_carries_on_when_that_takes_over(self):
        browser = self.browser
        store = start_database(self.stack)
        active = Host(self.stack, "pair", store + with_users())
        wait_until(lambda: active.admin("status")[0]["role"] == "active")
        standby = Host(self.stack, "pair", store + with_users())
        active.send("queue:kept", "safe")
        self.enter(Console(active))
        browser.sees("Standing by: ", "The database has no synchronous standby")
        console = Console(standby)
        self.enter(console)
        browser.sees("This dispatcher is a standby")
        self.assertNotIn("away", browser.text())
        self.assertEqual(console.request("GET", "/healthz", key="")[::2], (503, "the dispatcher is a standby\n"))
        browser.go(page("queue", name="kept"))
        browser.sees("only stands by")
        active.stop()
        browser.sees("safe", "Messages 1\u20131")
        self.assertEqual(console.request("GET", "/healthz", key="").status, 200)
        browser.driver.get("about:blank")

    def test_it_follows_hosts_that_fail_and_return(self):
        browser = self.browser
        alpha, beta = start_group(self.stack, "alpha", "beta")
        alpha.admin("queue", "create", "far")
        console = Console(alpha)
        self.enter(console)
        browser.sees("All is well", "linked")
        browser.go(page("queue", name="far"))
        browser.click("Change owner")
        browser.confirm("Change the owner")
        browser.go("#/overview")
        wait_until(lambda: beta.admin("status")[0]["queues"] == 1)
        beta.stop()
        browser.sees("A host cannot be reached")
        alpha.send("queue:far", "1", "2")
        browser.sees("2 to forward")
        alpha.stop()
        browser.wait(lambda: "The dispatcher is away" in browser.text(), "it does not update by itself")
        alpha.start()
        browser.sees("2 to forward")
        browser.go("#/hosts")
        browser.click("Retire")
        browser.sees("Every message on its disk will be lost", "2 messages on their way")
        browser.confirm("Retire the host")
        browser.sees("This host has no peers")
        self.assertEqual(alpha.texts("far"), ["1", "2"])
        console.stop()
        browser.sees("The console does not answer", "This host has no peers")
        browser.driver.get("about:blank")


if __name__ == "__main__":
    run_tests()
