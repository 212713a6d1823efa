"""The board with 5,000 tasks beside the same page with 10, and 32 HTTP workers beside one."""

import json
import re
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median
from urllib.request import urlopen

from playwright.sync_api import sync_playwright
from scratch import call, report, repository, task_list, workspace


@contextmanager
def serving(folder, tasks):
    repo = repository(folder, {"tasks.md": task_list(tasks)})
    call(repo, "agent-queue", "add-file", "tasks.md")
    with subprocess.Popen(
        ["agent-queue", "serve", "--port", "0"], cwd=repo, stdout=subprocess.PIPE
    ) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()


def until_usable(browser, url):
    """From navigation until a search has narrowed the cards to one."""
    page = browser.new_page()
    began = time.perf_counter()
    page.goto(url)
    page.locator(".card").first.wait_for()
    page.get_by_label("Search").fill("#10 area9 feature 9")
    page.locator('.card[data-key="1"]').wait_for(state="detached")
    seconds = time.perf_counter() - began
    page.close()
    return seconds


def work(url):
    done = []
    while found := re.match(
        r"AVAILABLE TASK ID: (\d+)\nCLAIM: (\w+)",
        urlopen(url.replace("/?", "/task?")).read().decode(),
    ):
        assert json.load(
            urlopen(url.replace("/?", "/save?"), f"task_id={found[1]}&claim={found[2]}".encode())
        )["success"]
        done.append(int(found[1]))
    return done


with workspace() as folder:
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        browser, times = (
            playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags),
            {},
        )
        for tasks in (10, 5000):
            with serving(folder / f"board{tasks}", tasks) as url:
                times[tasks] = median(until_usable(browser, url) for _ in range(5))
    report(
        "board usable, 5,000 tasks / 10",
        f"{times[5000] / times[10]:.1f}x ({times[5000]:.2f} / {times[10]:.2f} s)",
        "1 s",
    )
    for workers in (1, 32):
        with serving(folder / f"drain{workers}", 1000) as url, ThreadPoolExecutor(workers) as pool:
            began = time.perf_counter()
            claimed = [task for done in pool.map(work, [url] * workers) for task in done]
            assert sorted(claimed) == list(range(1, 1001))
            report(
                f"{workers} HTTP workers drain 1,000 tasks",
                f"{time.perf_counter() - began:.1f} s, no double claim, no error",
            )
