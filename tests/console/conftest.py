"""Chromium, and a page that fails its test on a script error or on a request to another origin."""

import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from console.driver import Console

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
PATIENCE_MS = 180_000


@pytest.fixture(scope="module")
def browser():
    """One for each module: while playwright runs, no other test can start an event loop."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("the console's tests need chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser, post_trial):
    """Opens a path of a stack in a fresh browser profile. It closes before the trials that it shows are deleted."""
    consoles = []

    def open_page(origin, path="/", width=1280, **options):
        context = browser.new_context(viewport={"width": width, "height": 740}, **options)
        context.set_default_timeout(PATIENCE_MS)
        consoles.append(Console(context.new_page(), origin))
        consoles[-1].page.goto(origin + path)
        return consoles[-1]

    yield open_page
    for console in consoles:
        console.page.context.close()
    assert [fault for console in consoles for fault in console.faults] == []


@pytest.fixture
def console(visit, url):
    return visit(url)


@pytest.fixture
def tx(url):
    with httpx.Client(base_url=url, timeout=PATIENCE_MS / 1000) as connected:
        yield connected


@pytest.fixture
def post_trial(tx):
    """Starts a trial through the API, and deletes it after the test."""
    ids = []

    def post(**keys):
        trial = tx.post("/trials", json={"seed": 1, "frames": 1} | keys).raise_for_status().json()
        ids.append(trial["id"])
        return trial

    yield post
    for trial_id in ids:
        tx.delete(f"/trials/{trial_id}")
