"""A real Gitea on loopback."""

import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import httpx2

from support.forges import TOOLS, Hub
from support.world import Place, until

GITEA = TOOLS / "gitea/bin/gitea"
PASSWORD = "made-up-password"
SETTINGS = """
RUN_USER = {user}
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[repository]
ROOT = {folder}/repositories
[security]
INSTALL_LOCK = true
[queue]
TYPE = channel
BATCH_LENGTH = 1
; A channel marks an item as queued after sending it. If it is taken first, the mark stays for
; good, and that pull request is never checked again, so it can never be merged.
[queue.pr_patch_checker]
TYPE = level
[indexer]
ISSUE_INDEXER_TYPE = db
[git.config]
core.fsync = none
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea:
    """`boss` administers it. The organisation is `team`."""

    def __init__(self):
        self.folder = Path(
            tempfile.mkdtemp(prefix="aq-gitea-", dir="/tmp")
        )  # pytest's folders are private
        self.numbers = count(1)
        self._client = httpx2.Client(trust_env=False, timeout=120)
        self._process = None
        try:
            self._start()
            self._add_people()
        except BaseException:
            self.remove()
            raise

    def _start(self):
        user, as_user = pwd.getpwuid(os.geteuid()), {}
        program = GITEA
        if user.pw_uid == 0:  # which Gitea refuses to run as
            user = pwd.getpwnam("nobody")
            as_user = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            if not all(folder.stat().st_mode & 0o001 for folder in GITEA.parents):
                program = shutil.copy(GITEA, self.folder)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        settings = self.folder / "app.ini"
        settings.write_text(SETTINGS.format(user=user.pw_name, folder=self.folder, port=port))
        for path in (self.folder, settings):
            os.chown(path, user.pw_uid, -1)
        environment = {
            "HOME": str(self.folder),
            "USER": user.pw_name,
            "PATH": f"{GITEA.parent}:{os.defpath}",
        }
        gitea, log = [program, "-c", settings], self.folder / "output"
        with open(log, "w") as output:
            options = {
                "cwd": self.folder,
                "env": environment,
                "stdout": output,
                "stderr": output,
                **as_user,
            }
            boss = [
                "--admin",
                "--username=boss",
                f"--password={PASSWORD}",
                "--email=boss@example.com",
            ]
            for args in (
                ["migrate"],
                ["admin", "user", "create", *boss, "--must-change-password=false"],
            ):
                assert subprocess.run([*gitea, *args], **options).returncode == 0, log.read_text()
            self._process = subprocess.Popen([*gitea, "web"], stdin=subprocess.DEVNULL, **options)

        def answers():
            assert self._process.poll() is None, log.read_text()
            with suppress(httpx2.TransportError):
                return self._client.get(f"{self.url}/api/v1/version").status_code == 200
            return False

        until(answers, 120)

    def _add_people(self):
        self.tokens = {"boss": self._new_token("boss", "all")}
        for name in ("bot", "teammate", "stranger"):
            person = {"username": name, "password": PASSWORD, "email": f"{name}@example.com"}
            self.api("boss", "POST", "/admin/users", person | {"must_change_password": False})
            self.tokens[name] = self._new_token(name, "write:repository", "write:issue")
        # Git has its own, so that a test can look for the API's token everywhere.
        self.git_token = self._new_token("bot", "write:repository")
        self.api("boss", "POST", "/orgs", {"username": "team"})

    def _new_token(self, name, *scopes):
        fields = {"name": secrets.token_hex(4), "scopes": scopes}
        answer = self._client.post(
            f"{self.url}/api/v1/users/{name}/tokens", json=fields, auth=(name, PASSWORD)
        )
        return answer.json()["sha1"]

    def request(self, who, method, path, body=None):
        headers = {"Authorization": f"token {self.tokens[who]}"}
        return self._client.request(method, f"{self.url}/api/v1{path}", json=body, headers=headers)

    def api(self, who, method, path, body=None):
        answer = self.request(who, method, path, body)
        assert answer.is_success, (method, path, answer.status_code, answer.text)
        return answer.json() if answer.content else None

    def remove(self):
        if self._process:
            self._process.kill()
            self._process.wait()
        self._client.close()
        shutil.rmtree(self.folder, ignore_errors=True)


class GiteaHub(Hub):
    kind = "gitea"
    owner = "team"
    is_private = True

    def __init__(self, server, folder):
        super().__init__(folder)
        self.server = server
        self.setting = f"gitea {server.url}"
        self.token = server.tokens["bot"]
        self.environment = {"GITEA_TOKEN": self.token}
        self.name = f"app{next(server.numbers)}"
        self._labels = {}

    def api(self, method, path, body=None, who="teammate"):
        return self.server.api(who, method, f"/repos/{self.owner}/{self.name}{path}", body)

    def host(self, repo, protected=False, required=()):
        server = self.server
        where = "/user/repos" if self.owner == "boss" else f"/orgs/{self.owner}/repos"
        fields = {"name": self.name, "private": self.is_private, "default_branch": repo.target}
        server.api("boss", "POST", where, fields)
        for name, permission in (("bot", "write"), ("teammate", "write"), ("stranger", "read")):
            self.api("PUT", f"/collaborators/{name}", {"permission": permission}, who="boss")
        self.url = f"{server.url}/{self.owner}/{self.name}.git"
        self.teammate_url = self.url.replace(
            "//127.0.0.1", f"//teammate:{server.tokens['teammate']}@127.0.0.1"
        )
        self.bare = repo.origin = Place(
            server.folder / "repositories" / self.owner / f"{self.name}.git"
        )
        repo.git("config", "--global", "--add", "safe.directory", self.bare.path)
        helper = f"!printf 'username=bot\\npassword={server.git_token}\\n' #"
        repo.git("config", "--global", f"credential.{server.url}.helper", helper)
        repo.git("remote", "add", "origin", self.url)
        repo.git("push", "-q", "origin", repo.target)
        branch = f"/repos/{self.owner}/{self.name}/branches/{repo.target}"
        until(
            lambda: (
                server.request("bot", "GET", branch).is_success and not self.api("GET", "")["empty"]
            )
        )
        if protected or required:
            rule = {
                "rule_name": repo.target,
                "enable_push": True,
                "enable_push_whitelist": protected,
                "push_whitelist_usernames": ["teammate"],
                "enable_status_check": bool(required),
                "status_check_contexts": list(required),
                "block_on_rejected_reviews": True,
            }
            self.api("POST", "/branch_protections", rule, who="boss")
        return repo

    def make_read_only(self):
        self.token = self.server._new_token("bot", "read:repository", "read:issue")
        self.environment = {"GITEA_TOKEN": self.token}

    def demote(self):
        self.api("PUT", "/collaborators/bot", {"permission": "read"}, who="boss")

    def fork(self):
        """Go on in a fork of the repository, and return its parent's name."""
        parent = f"{self.owner}/{self.name}"
        self.api("POST", "/forks", {}, who="bot")
        self.owner = "bot"
        self.url = f"{self.server.url}/bot/{self.name}.git"
        return parent

    def pulls(self, state="open"):
        found = []
        for number in count(1):
            page = self.api("GET", f"/pulls?state={state}&limit=50&page={number}")
            found += page
            if len(page) < 50:
                break
        return [_described(pull) for pull in sorted(found, key=lambda pull: pull["number"])]

    def status(self, sha, state, context="ci", log=""):
        if state == "cancelled":  # as Gitea's Actions report it
            state, log = "failure", "Has been cancelled"
        self.api(
            "POST", f"/statuses/{sha}", {"state": state, "context": context, "description": log}
        )

    def review(self, number, verdict, text="", remarks=(), by="teammate"):
        comments = [
            {"path": path, "new_position": line, "body": body} for path, line, body in remarks
        ]
        event = {"changes": "REQUEST_CHANGES", "approve": "APPROVED", "comment": "COMMENT"}[verdict]
        fields = {"event": event, "body": text, "comments": comments}
        return self.api("POST", f"/pulls/{number}/reviews", fields, who=by)["id"]

    def dismiss(self, number, review_id):
        self.api(
            "POST", f"/pulls/{number}/reviews/{review_id}/dismissals", {"message": "no"}, who="boss"
        )

    def merge(self, number, method="squash", delete_branch=False):
        until(lambda: self._try_to_merge(number, method, delete_branch))

    def _try_to_merge(self, number, method="squash", delete_branch=False):
        """Look at the pull request and press the button once. Return False if Gitea is not ready for that."""
        self.api("GET", f"/pulls/{number}")
        path = f"/repos/{self.owner}/{self.name}/pulls/{number}/merge"
        fields = {"Do": method, "delete_branch_after_merge": delete_branch}
        answer = self.server.request("teammate", "POST", path, fields)
        if not answer.is_success:
            assert "try again later" in answer.text or "out of date" in answer.text, answer.text
            return False
        until(lambda: self.api("GET", f"/pulls/{number}")["merged"])
        return True

    def edit(self, number, **fields):
        self.api("PATCH", f"/pulls/{number}", fields)

    def close(self, number):
        self.api("PATCH", f"/pulls/{number}", {"state": "closed"})

    def reopen(self, number):
        self.api("PATCH", f"/pulls/{number}", {"state": "open"})

    def delete(self, number):
        self.api("DELETE", f"/issues/{number}", who="boss")

    def new_issue(self, title, body="", labels=(), by="teammate"):
        fields = {"title": title, "body": body, "labels": [self._label_id(name) for name in labels]}
        number = self.api("POST", "/issues", fields, who=by)["number"]
        if labels:
            self._last_steps[number] = ("label", int(time.time()))
        return number

    def _label_id(self, name):
        if name not in self._labels:
            self._labels[name] = self.api("POST", "/labels", {"name": name, "color": "#336699"})[
                "id"
            ]
        return self._labels[name]

    def label(self, number, name):
        with self._in_order(number, "label"):
            self.api("POST", f"/issues/{number}/labels", {"labels": [self._label_id(name)]})

    def unlabel(self, number, name):
        self.api("DELETE", f"/issues/{number}/labels/{self._label_id(name)}")

    def edit_issue(self, number, body=None, title=None, by="teammate"):
        fields = {
            name: text for name, text in (("body", body), ("title", title)) if text is not None
        }
        with self._in_order(number, "edit"):
            self.api("PATCH", f"/issues/{number}", fields, who=by)

    def block(self, number, by_number):
        self.api(
            "POST",
            f"/issues/{number}/dependencies",
            {"owner": self.owner, "repo": self.name, "index": by_number},
        )

    def comment(self, number, text, by="teammate"):
        return self.api("POST", f"/issues/{number}/comments", {"body": text}, who=by)["id"]

    def close_issue(self, number):
        self.api("PATCH", f"/issues/{number}", {"state": "closed"})

    def reopen_issue(self, number):
        self.api("PATCH", f"/issues/{number}", {"state": "open"})

    def issue(self, number):
        issue = self.api("GET", f"/issues/{number}")
        texts = [comment["body"] for comment in self.api("GET", f"/issues/{number}/comments")]
        return {"state": issue["state"], "url": issue["html_url"], "comments": texts}


def _described(pull):
    return {
        "number": pull["number"],
        "branch": pull["head"]["label"],
        "head": pull["head"]["sha"],
        "title": pull["title"].removeprefix("WIP: "),
        "body": pull["body"],
        "draft": pull["draft"],
        "state": "merged" if pull["merged"] else pull["state"],
        "url": pull["html_url"],
    }
