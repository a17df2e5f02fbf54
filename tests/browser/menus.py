from tests.support.inspector import press


def from_more(page, name, role="link"):
    """Presses an item of a conversation's More menu."""
    page.locator("#more > summary").click()
    press(page.locator("#more"), name, role)
