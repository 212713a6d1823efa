"""A subscription's token server, for the scripted model. A refresh token's second use revokes the login.

The first login is refused once every agent has asked the model, so that all want to renew it at the same moment.
What happens is appended to tokens.txt.
"""

import base64
import json
import ssl
import subprocess
import threading
import time

# Claude Code has no setting for these, but takes a proxy and a CA. The proxy answers by itself and forwards nothing.
HOSTS = ("platform.claude.com", "api.anthropic.com")
KEY = "made-up-key"
LOGINS = {"claude": ".claude/.credentials.json", "codex": ".codex/auth.json"}
LIFETIME = 8 * 3600
SCOPES = ["user:inference", "user:profile"]


def jwt(**claims):
    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "made-up"}
    claims |= {"email": "test@example.com", "https://api.openai.com/auth": account}
    parts = (json.dumps({"alg": "none"}), json.dumps(claims), "made-up")
    return ".".join(base64.urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts)


def first_login(name, seconds_left, refresh):
    """The content of the file that the CLI's own login would have made."""
    ends = int(time.time()) + seconds_left
    access = jwt(exp=ends)
    if name == "claude":
        login = {"accessToken": access, "refreshToken": refresh, "expiresAt": ends * 1000}
        login |= {"scopes": SCOPES, "subscriptionType": "max"}
        return json.dumps({"claudeAiOauth": login})
    tokens = {"id_token": jwt(), "access_token": access, "refresh_token": refresh}
    login = {"auth_mode": "chatgpt", "tokens": tokens | {"account_id": "made-up"}}
    login["last_refresh"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(ends - LIFETIME))
    return json.dumps(login)


def make_certificate(folder, openssl):
    names = ",".join(f"DNS:{host}" for host in HOSTS)
    command = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -keyout key.pem -out ca.pem"
    subprocess.run(
        [openssl, *command.split(), "-addext", f"subjectAltName={names}"],
        cwd=folder,
        check=True,
        capture_output=True,
    )


class Logins:
    def __init__(self, folder, agents, is_lenient):
        self.folder = folder
        self.is_lenient = is_lenient  # A second use is only refused.
        self.is_revoked = False
        self.renewals = 0
        self.access = None
        self.lock = threading.Lock()
        self.arrivals = threading.Semaphore(agents - 1)
        self.all_have_asked = threading.Event()

    def tls(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / "ca.pem", self.folder / "key.pem")
        return context

    def renew(self, request):
        """Return the status and the body of the answer."""
        with self.lock:
            if self.is_revoked or request["refresh_token"] != f"refresh-{self.renewals}":
                self._note("reused")
                self.is_revoked = not self.is_lenient
                if "user:" in request.get("scope", ""):  # Claude Code asks
                    return 400, {"error": "invalid_grant"}
                return 401, {"error": {"code": "refresh_token_reused"}}
            self.renewals += 1
            self.access = jwt(exp=int(time.time()) + LIFETIME, number=self.renewals)
            self._note("renewed")
            return 200, {
                "access_token": self.access,
                "refresh_token": f"refresh-{self.renewals}",
                "id_token": jwt(),
                "expires_in": LIFETIME,
                "scope": " ".join(SCOPES),
            }

    def admits(self, headers):
        """Hold a request until each agent has made one, and return whether its token is the newest."""
        if KEY in str(headers):
            self._note("key")
            return True
        if not self.arrivals.acquire(blocking=False):
            self.all_have_asked.set()
        self.all_have_asked.wait(60)
        return not self.is_revoked and headers["Authorization"] == f"Bearer {self.access}"

    def _note(self, word):
        with (self.folder / "tokens.txt").open("a") as record:
            record.write(f"{word}\n")
