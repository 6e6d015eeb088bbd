"""The console as a user works it: by labels and roles."""

import base64
import csv
import io

from playwright.sync_api import expect

from helpers import until

MARKUP = "<b>x</b><img src=x> =1+1"
DRAGGED_FILE = """([name, base64]) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([Uint8Array.from(atob(base64), c => c.charCodeAt(0))], name));
    return transfer;
}"""
BROKEN_WORDS = r"""() => {
    const [texts, range, broken] = [document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), new Range(), []];
    for (let text; (text = texts.nextNode()); ) {
        for (const { 0: word, index } of text.data.matchAll(/(?<!\p{L})\p{L}{2,20}(?!\p{L})/gu)) {
            range.setStart(text, index);
            range.setEnd(text, index + word.length);
            if (new Set([...range.getClientRects()].map(box => Math.round(box.top))).size > 1) broken.push(word);
        }
    }
    return broken;
}"""


def as_file(name, content):
    return {"name": name, "mimeType": "", "buffer": content}


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def enter(control, value):
    if control.evaluate("control => control.tagName") == "SELECT":
        control.select_option(value)
    else:
        control.fill(value)
        control.blur()


def add_setting(group, name, value):
    group.get_by_label("Add a setting").select_option(name)
    enter(group.get_by_label(name, exact=True), value)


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
        return self.page.locator("main > section:not([hidden]), dialog").get_by_label(label, exact=True)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def card(self, name):
        return self.page.get_by_role("article", name=name, exact=True)

    def picture(self, name):
        return self.page.get_by_role("figure", name=name, exact=True)

    def choose(self, *names):
        """Tick these schemes and no others."""
        expect(self.page.get_by_role("main")).to_be_visible()
        self.page.locator("#schemes input").evaluate_all(
            "(boxes, names) => boxes.forEach(box => box.checked === names.includes(box.ariaLabel) || box.click())",
            list(names),
        )

    def set(self, label, value):
        """Fill in one of the settings."""
        expect(self.page.get_by_role("main")).to_be_visible()
        if not self.field(label).is_visible():
            self.page.get_by_text("More settings", exact=False).first.click()
        enter(self.field(label), value)

    def curve(self, number):
        return self.page.get_by_role("group", name=f"Curve {number}", exact=True)

    def draw(self, *schemes):
        """Give the trial form a curve for each of these schemes, and no others."""
        expect(self.curve(1)).to_be_visible()
        while self.button("Remove").count():
            self.button("Remove").first.click()
        for number, scheme in enumerate(schemes, 1):
            self.button("Add a curve").click()
            self.curve(number).get_by_label("Scheme").select_option(scheme)

    def drop(self, selector, name, content):
        files = self.page.evaluate_handle(DRAGGED_FILE, [name, base64.b64encode(content).decode()])
        self.page.dispatch_event(selector, "drop", {"dataTransfer": files})

    def saved(self, button):
        """The file that a button gives."""
        with self.page.expect_download() as download:
            self.button(button).click()
        return download.value.path().read_bytes()

    def send(self):
        self.button("Send").click()
        self.settle()

    def settle(self):
        expect(self.page.locator(".card[aria-busy=true]")).to_have_count(0)

    def wait_for(self, condition):
        """The condition's first true value. Asking the page lets playwright run its handlers meanwhile."""
        return until(lambda: self.page.title() and condition())

    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")

    def broken_words(self):
        return self.page.evaluate(BROKEN_WORDS)

    def tab_to(self, locator):
        for _ in range(120):
            if locator.evaluate("element => element === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        raise AssertionError(f"Tab never reaches {locator}")
