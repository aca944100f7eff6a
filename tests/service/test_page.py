import json

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


@pytest.fixture
def page(api, phone):
    requests, errors = [], []
    phone.on("request", lambda request: requests.append(request.url))
    phone.on("pageerror", lambda error: errors.append(error))
    phone.on("console", lambda message: errors.append(message.text))
    phone.goto(api.ok("POST", "ann/links")["url"])
    expect(phone.get_by_role("switch")).to_be_checked()
    yield phone
    assert errors == []
    assert all(url.startswith(str(api.base_url)) for url in requests)


def test_the_switch_and_undo_work_by_keyboard(page, api):
    switch = page.get_by_role("switch")
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    expect(switch).not_to_be_checked()
    expect(switch).to_be_focused()
    assert api.inference("ann")["status"] == "cloaked"
    page.get_by_role("button", name="Undo").press("Enter")
    expect(switch).to_be_checked()
    expect(switch).to_be_focused()
    assert api.inference("ann")["targeted"]


def test_a_preview_fits_a_phone_and_titles_stay_text(page, api):
    expect(page.get_by_text("Atlas <img src=x onerror=alert(1)>")).to_be_visible()
    page.get_by_role("button", name="Preview").click()
    expect(page.get_by_role("radio", name="As little as possible Hides 1 of your 4 items")).to_be_checked()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert api.inference("ann")["targeted"]
    page.get_by_role("radio", name="Every strong sign").check()
    page.get_by_role("button", name="Switch off this way").click()
    expect(page.get_by_role("switch")).not_to_be_checked()
    assert api.ok("GET", "ann/cloaks")["cloaks"][0]["method"] == "lasting"


def test_a_person_who_keeps_too_much_is_told(page):
    for title in ("Atlas", "Bonsai"):
        page.get_by_role("checkbox", name=f"Keep {title}").first.click()
        expect(page.get_by_role("status")).to_contain_text(f"never hide {title}")
    page.get_by_role("switch").click()
    expect(page.get_by_text("The items you keep would still give this away")).to_be_visible()


def test_download_and_erase(page, api):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert json.loads(download.value.path().read_text()) == api.ok("GET", "ann")
    page.get_by_role("button", name="Erase it").click()
    page.get_by_role("button", name="Erase for good").click()
    expect(page.get_by_role("status")).to_contain_text("erased")
    assert api.get("/v1/people/ann").status_code == 404
