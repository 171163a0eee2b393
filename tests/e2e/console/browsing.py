"""What the console's tests do with a page."""

from playwright.sync_api import Locator, Page, expect

WIDE, NARROW = 1280, 375
# It would be an element, fetch something and open a dialog, if it were ever read as HTML.
HTML = "<img src=x onerror=alert(1)><b id=planted>'\"&amp;</b>"


def enter_key(page: Page, key: str) -> None:
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def sign_in(page: Page, key: str, path: str = "") -> None:
    page.goto(f"/console/{path}")
    enter_key(page, key)
    expect(title(page)).not_to_have_text("Sign in to Paddock")


def title(page: Page) -> Locator:
    return page.get_by_role("heading", level=1)


def press(within: Page | Locator, label: str) -> None:
    within.get_by_role("button", name=label, exact=True).click()


def follow(within: Page | Locator, label: str) -> None:
    within.get_by_role("link", name=label, exact=True).click()


def row(page: Page, text: str) -> Locator:
    return page.get_by_role("row").filter(has_text=text)


def submit(page: Page, button: str, fields: dict[str, str] | None = None) -> None:
    """Fills in the open dialog, and presses its button."""
    dialog = page.get_by_role("dialog")
    for label, value in (fields or {}).items():
        dialog.get_by_label(label, exact=True).fill(value)
    press(dialog, button)


def complete(page: Page, button: str, fields: dict[str, str] | None = None) -> None:
    """The same, and waits until that has succeeded."""
    submit(page, button, fields)
    expect(page.get_by_role("dialog")).to_be_hidden()


def expect_text_only(within: Locator) -> None:
    expect(within).to_contain_text(HTML)
    expect(within.locator("#planted, img")).to_have_count(0)


def expect_to_fit(page: Page) -> None:
    """Neither wide nor narrow does the page scroll sideways."""
    for width in (NARROW, WIDE):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width, page.url
