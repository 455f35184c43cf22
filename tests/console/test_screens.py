"""Phones, keyboards and the dark."""

from playwright.sync_api import expect

PHONE = {"width": 360, "height": 740}


def test_no_page_is_wider_than_a_phone(new_console, server, bucket, o3):
    long = "w" * 120
    o3("snapshot", "create", f"/s3v/{bucket.name}", long)
    for key in (long, f"{long}/{long}"):
        bucket.put(key, b"bytes")
    console = new_console(server, viewport=PHONE).sign_in(server.endpoint)
    pages = [
        (page, {}) for page in ("overview", "nodes", "buckets", "users", "user", "objects", "snapshots", "settings")
    ]
    for page, parameters in [*pages, ("diff", {"from": long}), ("space", {}), ("objects", {"prefix": f"{long}/"})]:
        console.open_bucket(bucket.name, page, **parameters)
        expect(console.main.get_by_label("Measuring")).to_have_count(0)
        expect(console.main.get_by_role("alert")).to_have_count(0)
        assert console.page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], page
    console.click(long)
    expect(console.button("Rename")).to_be_in_viewport(ratio=1)


def test_the_keyboard_alone_signs_in_and_renames(new_console, server, bucket):
    bucket.put("old")
    console = new_console(server)
    console.page.goto(f"{console.url}/#objects?volume=s3v&bucket={bucket.name}")
    keyboard = console.page.keyboard
    expect(console.page.get_by_label("Access key")).to_be_focused()
    keyboard.type(server.endpoint.access_key)
    keyboard.press("Tab")
    keyboard.type(f"{server.endpoint.secret_key}\n")
    console.expect_names("old")

    for _ in range(30):
        keyboard.press("Tab")
        if console.page.evaluate("document.activeElement.ariaLabel") == "Rename old":
            break
    keyboard.press("Enter")
    expect(console.dialog).to_be_visible()
    keyboard.press("Escape")
    expect(console.button("Rename old")).to_be_focused()
    keyboard.press("Enter")
    keyboard.type("new\n")
    expect(console.button("Rename new")).to_be_focused()
    assert bucket.keys() == ["new"]


def test_the_theme_follows_the_system_until_it_is_chosen(new_console, server):
    console = new_console(server, color_scheme="dark").sign_in(server.endpoint)
    sidebar = console.page.locator(".sidebar")
    expect(sidebar).to_have_css("background-color", "rgb(23, 28, 38)")
    console.click("Switch between light and dark")
    console.page.reload()
    expect(sidebar).to_have_css("background-color", "rgb(255, 255, 255)")
