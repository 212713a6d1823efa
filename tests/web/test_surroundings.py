"""The board on a shared queue, and behind a proxy."""

import os
import socket
import subprocess

import pytest
from playwright.sync_api import expect
from support.board import button, card, column, view
from support.world import boxes, required, until

NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log stderr;
events {{}}
http {{
  access_log off;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate {folder}/certificate; ssl_certificate_key {folder}/key;
    location / {{ proxy_pass {board}; proxy_set_header Host $http_host; proxy_set_header X-Forwarded-Proto https; }}
  }}
}}
"""


@pytest.fixture
def shared_store(database, home):
    os.environ["AGENT_QUEUE_STORE"] = database


def test_on_a_shared_queue_it_shows_and_approves_another_machines_work(
    shared_store, repo, page, tmp_path
):
    repo.plan(boxes(1))
    other = repo.clone(
        tmp_path / "other",
        AGENT_QUEUE_HOME=str(tmp_path / "other-home"),
        AGENT_QUEUE_HOST="elsewhere",
    )
    place = other.configured(review="person").claim()
    expect(card(page, 1)).to_contain_text("a1 on elsewhere")
    place.write({"new": "from afar\n"}).aq("done", code=8)
    view(page, "Inbox")
    button(page, "Read the change").click()
    expect(page.locator(".row.added code")).to_have_text("+from afar")
    button(page, "Approve").click()
    until(lambda: repo.landed("new"))


@pytest.mark.server
def test_behind_a_tls_proxy(repo, server, context, tmp_path):
    folder = tmp_path / "proxy"
    folder.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    certify = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out certificate"
    subprocess.run(
        [required("openssl"), *certify.split()], cwd=folder, check=True, capture_output=True
    )
    (folder / "nginx.conf").write_text(NGINX.format(folder=folder, port=port, board=server.base))
    repo.start(required("nginx", "/usr/sbin"), "-e", "stderr", "-c", folder / "nginx.conf")
    until((folder / "pid").exists)
    page = context.new_page()
    page.goto(f"https://localhost:{port}/?token={server.token}")
    button(page, "New task").click()
    page.get_by_label("Title").fill("one")
    button(page, "Save").click()
    expect(card(page, 1)).to_be_visible()
    repo.aq("claim", "--agent", "a1")
    expect(column(page, "In progress").locator(".card")).to_have_count(1)
    assert [cookie["secure"] for cookie in context.cookies()] == [True]
