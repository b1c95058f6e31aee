"""Drives a real browser."""

from contextlib import contextmanager

from playwright.sync_api import expect

expect.set_options(timeout=30_000)


@contextmanager
def tab(browser, url, visitor=None, **options):
    """Fails if a script throws, the content policy is broken, or anything is fetched from elsewhere."""
    with browser.new_context(base_url=url, **options) as context:
        if visitor:
            context.add_cookies([{"name": "mimir_login", "value": visitor.cookies["mimir_login"], "url": url}])
        page, problems = context.new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "console",
            lambda note: "Content Security Policy" in note.text.replace("-", " ") and problems.append(note.text),
        )
        page.on("request", lambda sent: sent.url.startswith(url) or problems.append(sent.url))
        page.on("dialog", lambda dialog: (dialog.type == "alert" and problems.append(dialog), dialog.accept()))
        yield page
        assert problems == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def expect_notice(page, text):
    expect(page.get_by_role("status")).to_contain_text(text)


def expect_refusal(page, text):
    expect(page.get_by_role("alert")).to_contain_text(text)
