"""The console as a user works it: by labels and roles."""

from playwright.sync_api import expect

MARKUP = "<b>x</b><img src=x> =1+1"


class Console:
    def __init__(self, page, origin):
        self.page = page
        self.faults = []
        self.allowed_errors = []
        """Parts of the browser's error messages that the test expects, such as a status."""
        own = (f"{origin}/", f"blob:{origin}/", "data:")
        page.on("request", lambda request: request.url.startswith(own) or self.faults.append(request.url))
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", self._note)

    def _note(self, message):
        if message.type == "error" and not any(part in message.text for part in self.allowed_errors):
            self.faults.append(message.text)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def card(self, name):
        return self.page.get_by_role("article", name=name, exact=True)

    def choose(self, *names):
        """Tick these schemes and no others."""
        expect(self.page.get_by_role("main")).to_be_visible()
        self.page.locator("#schemes input").evaluate_all(
            "(boxes, names) => boxes.forEach(box => box.checked === names.includes(box.ariaLabel) || box.click())",
            list(names),
        )

    def set(self, label, value):
        """Fill in one of the settings."""
        if not self.field(label).is_visible():
            self.page.get_by_text("More settings").click()
        if self.field(label).evaluate("control => control.tagName") == "SELECT":
            self.field(label).select_option(value)
        else:
            self.field(label).fill(value)
            self.field(label).blur()

    def send(self):
        self.button("Send").click()
        self.settle()

    def settle(self):
        expect(self.page.locator(".card[aria-busy=true]")).to_have_count(0)

    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")

    def tab_to(self, locator):
        for _ in range(80):
            if locator.evaluate("element => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {locator}")
