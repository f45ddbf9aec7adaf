"""The page, in Chromium. With SCREENSHOTS set to a folder, the tests leave pictures there."""

import json
import os
import re
import shutil
import signal
import subprocess

import pytest
from fastapi import FastAPI

from hagicode_server import Server
from hagicode_testing import Say

pytestmark = [pytest.mark.real, pytest.mark.smoke]

HANG = {"sleep": 60}
DIFF = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-old\n+new\n"
PHONE = {"viewport": {"width": 390, "height": 780}, "is_mobile": True, "has_touch": True, "color_scheme": "dark"}
MARKDOWN = """\
# Title
Some **bold**, *slanted* and `code`, a_b_c, and a [link](https://example.test/a).

1. one
   - inner
2. two

| a | b |
|---|---|
| 1 | 2 |

> quoted

```html
<b>kept</b>
```
<img src=x onerror=alert(1)> <script>alert(1)</script> [bad](javascript:alert) ![far](https://example.test/x.png)
"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def expect():
    from playwright.sync_api import expect

    expect.set_options(timeout=20_000)
    return expect


@pytest.fixture
def visit(browser):
    contexts, faults, fetched = [], [], []

    def open_page(url, **how):
        contexts.append(context := browser.new_context(**{"viewport": {"width": 1000, "height": 640}} | how))
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda said: "Failed to load" in said.text or faults.append(said.text))
        context.on("request", lambda request: fetched.append(request.url))
        (page := context.new_page()).goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults and all(url.startswith("http://127.0.0.1:") for url in fetched)


@pytest.fixture
def enter(visit, expect):
    def open_page(served, chat=None, **how):
        page = visit(f"{served.url}/#token={served.token}", **how)
        expect(page.locator("#title")).to_have_text("New chat")
        if chat:
            page.goto(f"{served.url}/#chat={chat.id}")
            expect(page.locator("#about")).to_contain_text("puppet")
        return page

    return open_page


def shoot(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def send(page, *steps):
    page.get_by_label("Prompt").fill(json.dumps(steps))
    page.locator("#send").click()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_the_demo(served, visit, expect, tmp_path):
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    with subprocess.Popen([served.argv[0], "demo", "--web"], env=env, stdout=subprocess.PIPE, text=True) as demo:
        try:
            page = visit(next(line.split()[1] for line in demo.stdout if line.startswith("Open ")))
            page.get_by_label("Prompt").fill("Fix the failing test.")
            page.keyboard.press("Enter")
            expect(page.locator(".request .added")).to_contain_text("year % 400")
            expect(page.locator("nav")).to_contain_text("Needs you")
            shoot(page, "demo")
            button(page, "Deny").click()
            expect(page.locator("#log")).to_contain_text("leave the file as it is")
            page.get_by_label("Prompt").fill("Go on, then.")
            page.keyboard.press("Enter")
            button(page, "Allow").click()
            expect(page.locator("section").last).to_contain_text(
                re.compile("rule for centuries.*1 file changed.*tokens")
            )
            page.locator(".tool summary").last.click()
            expect(page.locator(".tool").last).to_contain_text("OK")
            shoot(page, "demo-done")
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 130 and not list(tmp_path.iterdir())


def test_a_chat_by_keyboard_alone(serve, enter, expect, ask):
    page = enter(served := serve())
    assert "token" not in page.url
    page.get_by_label("Model").press_sequentially("large")
    page.get_by_label("Prompt").press_sequentially(json.dumps([ask | {"command": "ls \u202eabc"}, HANG]) + "\n")
    expect(page.locator(".request pre")).to_have_text("ls \\u{202e}abc")
    expect(page).to_have_title("(1) hagicode")
    page.keyboard.press("Enter")  # The focus has not moved, so this approves nothing.
    for key in ("Tab", "Enter", "Tab", "Tab", "Tab"):
        page.keyboard.press(key)
    expect(button(page, "Allow")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".text")).to_have_text("answer=Allow")
    page.get_by_label("Prompt").press("Escape")
    expect(page.locator("footer")).to_have_text("Stopped")
    assert [chat["model"] for chat in served.http.get("/v1/sessions").json()] == ["large"]


def test_an_agents_text_stays_text(served, chat, enter, expect):
    page = enter(served, chat)
    void = {"type": "text.discarded", "text": "Void"}
    odd = {"type": "tool.call", "id": "c", "name": "<i>", "input": {"n": float("nan")}}
    chat.run("Vo", "id", void, *re.findall(".{1,7}", MARKDOWN, re.DOTALL), odd, "*a " * 30_000, "\n" + "> " * 5000)
    expect(page.locator("footer")).to_have_text("Done · 1,200 tokens in · 7 out · $0.5000")
    text = page.locator(".text").first
    drawn = {"h2": "Title", "strong": "bold", "em": "slanted", "ol ul li": "inner", "td:last-child": "2"}
    for selector, content in (drawn | {"pre": "<b>kept</b>", "blockquote": "quoted"}).items():
        expect(text.locator(selector)).to_have_text(content)
    expect(text).to_contain_text("<img src=x onerror=alert(1)> <script>alert(1)</script>")
    expect(text).not_to_contain_text("Void")
    assert page.locator("#log :is(img, script, b, i)").count() == 0
    assert text.locator("a").evaluate_all("all => all.map(a => a.protocol)") == ["https:"] * 2
    text.scroll_into_view_if_needed()
    shoot(page, "markdown")


def test_a_diff_a_question_and_undo_on_a_phone(served, chat, enter, expect, ask):
    page = enter(served, chat, **PHONE)
    options = [{"label": "Red", "description": "Warm"}, {"label": "Blue"}]
    asked = [{"text": "Which?", "options": options, "multi_select": True}, {"text": "Why?"}]
    edit = ask | {"kind": "edit", "changes": [{"path": "a.py", "diff": DIFF}]}
    plan = {"type": "plan.update", "steps": [{"text": "Ask", "status": "completed"}, {"text": "Paint"}]}
    send(page, plan, edit, {"type": "question.request", "id": "q", "questions": asked}, {"run": "echo new > a.py"})
    colours = [
        page.locator(f".request .{kind}").evaluate("e => getComputedStyle(e).color") for kind in ("added", "removed")
    ]
    assert colours[0] != colours[1] and page.evaluate("document.documentElement.scrollWidth") == 390
    shoot(page, "phone")
    page.get_by_label("Reason for a denial").fill("Ann says no")
    button(page, "Deny").tap()
    page.get_by_label("Red").check()
    page.get_by_label("Your own answer to: Why?").fill("Half a th")
    page.reload()
    page.get_by_label("Blue").check()
    shoot(page, "phone-question")
    button(page, "Answer").tap()
    expect(page.locator(".text")).to_have_text(
        ["answer=Ann says no", "answer={'Which?': ['Red', 'Blue'], 'Why?': ['Half a th']}"]
    )
    page.get_by_text("1 file changed").tap()
    expect(page.locator("footer .added")).to_have_text("+new")
    button(page, "Undo").tap()
    expect(button(page, "Undone")).to_be_disabled()
    assert not (chat.folder / "a.py").exists()
    page.on("dialog", lambda dialog: dialog.accept())
    button(page, "Delete").tap()
    button(page, "Chats").tap()
    expect(page.get_by_role("link", name="New chat")).to_be_visible()
    assert chat.send("gone").status_code == 404


def test_steer_queue_stop_and_a_failure(served, chat, enter, expect):
    page = enter(served, chat)
    send(page, "on it", HANG)
    expect(page.locator(".text")).to_have_text("on it")
    page.get_by_label("Prompt").fill("Turn left")
    button(page, "Steer").click()
    expect(page.locator("section .user").last).to_have_text("Turn left")
    expect(page.get_by_label("Prompt")).to_be_empty()
    page.get_by_label("Prompt").fill("Later")
    button(page, "Queue").click()
    expect(page.locator("#queued")).to_have_text("Later")
    button(page, "Stop").click()
    expect(page.locator("footer")).to_have_text(["Stopped"] * 2)
    send(page, {"fail": "auth"})
    expect(page.locator(".failure")).to_contain_text("Log in with the agent's own CLI")


def test_a_reload_a_second_tab_and_a_killed_server_lose_nothing(serve, enter, expect):
    served = serve()
    page = enter(served, chat := served.chat())
    send(page, "one ", {"sleep": 0.2}, "two", HANG)
    expect(page.get_by_label("Prompt")).to_be_empty()
    page.get_by_label("Prompt").fill("Half a pro")
    page.reload()
    (second := page.context.new_page()).goto(page.url)
    for tab in (page, second):
        expect(tab.get_by_label("Prompt")).to_have_value("Half a pro")
        expect(tab.locator(".text")).to_have_text("one two")
    served.kill()
    expect(page.locator("#offline")).to_be_visible()
    page.locator("#send").click()
    expect(page.locator("#error")).to_contain_text("cannot be reached")
    served.restart()
    expect(page.locator(".failure")).to_contain_text("The server stopped")

    page.route("**/turns", lambda route: (route.fetch(), route.abort()), times=1)  # It arrives, but its answer is lost.
    page.locator("#send").click()
    expect(page.locator("footer")).to_have_count(2)
    expect(page.get_by_label("Prompt")).to_have_value("Half a pro")
    page.locator("#send").click()
    for tab in (page, second):
        expect(tab.get_by_label("Prompt")).to_be_empty()
        expect(tab.locator(".text")).to_have_text(["one two", "Half a pro"])
    assert chat.send("third").json() == {"turn": 3}


def test_without_the_token_the_page_asks_for_it(served, visit, expect):
    page = visit(served.url)
    page.get_by_label("Token").press_sequentially("wrong\n")
    expect(page.get_by_role("alert")).to_contain_text("refused this token")
    expect(page.get_by_label("Token")).to_be_empty()
    page.get_by_label("Token").press_sequentially(f"{served.token}\n")
    page.get_by_label("Folder").fill("/")
    send(page, "hello")
    expect(page.locator("#error")).to_contain_text("Choose a folder there")
    expect(page.get_by_label("Prompt")).to_have_value('["hello"]')


def test_mounted_behind_a_cookie(client_of, fake_agent, visit, expect, tmp_path):
    how = {"providers": ["fake"], "options": {"track_changes": False}, "folders": [tmp_path], "store": tmp_path}
    server = Server(login=lambda request: request.cookies.get("user"), **how)
    (app := FastAPI(lifespan=server.lifespan)).mount("/agents", server)
    with client_of(app) as client:
        page = visit(str(client.base_url).rstrip("/"))
        expect(page.get_by_role("alert")).to_contain_text("not logged in")
        page.context.add_cookies([{"name": "user", "value": "a", "url": page.url}])
        button(page, "Connect").click()
        page.get_by_label("Prompt").press_sequentially(fake_agent.script("Hello", Say("Here.")) + "\n")
        expect(page.locator(".text")).to_have_text("Here.")
        page.close()
