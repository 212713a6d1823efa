"""Which values count as secrets, and how they are masked. Every secret here is made up."""

import base64

import pytest

from agent_queue.core.confinement import allowances, secret_values
from agent_queue.system import secrets

WORD, HEX = "Vt4madeUp93xk", "5be1c07a9d3f42e68b7c1d0a3e9f6b24"
HEADER = " ".join(["-----BEGIN", "RSA", "PRIVATE", "KEY-----"])
FOOTER = HEADER.replace("BEGIN", "END")
LINE = "q7Lm" * 16


@pytest.mark.parametrize(
    ("name", "value", "found"),
    [
        ("DB_PASS", WORD, {WORD}),
        ("clientSecret", WORD, {WORD}),
        ("_authToken", WORD, {WORD}),
        ("PASSWORD", "plum otter lantern", {"plum otter lantern"}),
        ("AWS_SECRET_ACCESS_KEY", f"/{HEX}", {f"/{HEX}"}),
        ("ANYTHING", HEX, {HEX}),
        (
            "MAIL_KEY",
            "3f2b8c1e-7a4d-4e9b-b6c2-91d05e7f3a68",
            {"3f2b8c1e-7a4d-4e9b-b6c2-91d05e7f3a68"},
        ),
        ("PASSWORD_PROD", WORD, {WORD}),
        ("SEARCH_URL", f"https://search.invalid:8080/a@b?key={WORD}", {WORD}),
        ("DATABASE_URL", "postgres://app:Zq7ma/deUp41@db/app", {"Zq7ma/deUp41"}),
        ("Authorization", f"Bearer {WORD}", {WORD}),
        ("REDIS_URL", f"redis://:{WORD}@cache:6379", {WORD}),
        ("DATABASE_URL", "postgres://app:k9%40Lm2vv@db/app", {"k9%40Lm2vv", "k9@Lm2vv"}),
        ("JDBC", f"jdbc:mysql://db/app?user=app&password={WORD}", {WORD}),
        ("CONNECTION", f"Server=db;Password={WORD};Pooling=true", {WORD}),
        ("CHAT_WEBHOOK_URL", f"https://chat.invalid/hooks/{HEX}", {HEX}),
    ],
)
def test_a_secret_is_found(name, value, found):
    assert secret_values.of(name, value, is_private=True) == found


@pytest.mark.parametrize(
    "setting",
    [
        "USE_TOKEN=true",
        "HOST=localhost",
        "PORT=5432",
        "TOKEN_URL=https://login.invalid/oauth2/token",
        "DATABASE_URL=postgres://postgres:postgres@localhost:5432/app",
        "PASSWORD=changeme",
        "PASSWORD=password123",
        "SECRET_KEY=dev-secret-key",
        "API_KEY=your-api-key-here",
        "API_KEY=<paste it in>",
        "TOKEN=${OTHER_TOKEN}",
        "TOKEN_TTL=86400000",
        "TIKTOKEN_ENCODING=cl100k_base",
        "PASSWORD_HASHER=argon2id",
        "SORT_KEY=created_at_utc",
        "APP_CREDENTIALS=./keys/service.json",
        "PWD=/home/ann/project-2",
        "GIT_CONFIG_KEY_0=credential.helper",
        "MODEL=claude-sonnet-4-5-20250929",
        f"CLIENT_ID={HEX}",
        f"STRIPE_PUBLISHABLE_KEY={HEX}",
    ],
)
def test_an_ordinary_value_is_none(setting):
    name, _, value = setting.partition("=")
    assert secret_values.of(name, value, is_private=True) == set()


@pytest.mark.parametrize(
    ("setting", "is_withheld"),
    [
        *(
            (f"{name}=x", True)
            for name in ("DB_PASS", "SSHPASS", "REDISCLI_AUTH", "MYSQL_PWD", "BW_SESSION")
        ),
        ("DATABASE_URL=postgres://app:simple@db/app", True),
        (f"DATABASE_URL=postgres://app:{WORD}@localhost/app", True),
        (f"SENTRY_DSN=https://{HEX}@errors.invalid/1", True),
        (f"TOOL_OPTS=--password={WORD}", True),
        ("DATABASE_URL=postgres://postgres:postgres@localhost/test", False),
        ("TOOL_OPTS=--max-tokens=500", False),
        (f"PIP_INDEX_URL=https://ann:{WORD}@index.invalid/simple", False),
        (f"https_proxy=http://ann:{WORD}@proxy.invalid", False),
        *(
            (f"{name}=/a/b", False)
            for name in ("PWD", "OLDPWD", "PATH", "GIT_AUTHOR_NAME", "COMPASS", "XAUTHORITY")
        ),
    ],
)
def test_which_variables_a_confined_command_goes_without(setting, is_withheld):
    name, _, value = setting.partition("=")
    assert bool(allowances.withheld({name: value}, [])) == is_withheld


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"It starts with {HEADER}\nBLOCKED: no key", f"It starts with {HEADER}\nBLOCKED: no key"),
        (f"{HEADER}\n{LINE}\nBLOCKED: no key", "[a key]\nBLOCKED: no key"),
        (f"{HEADER}\n{LINE}\nDONE", "[a key]\nDONE"),
        (f"{HEADER}\r\n{LINE}\r\n+{LINE}\r\nab==\r\n{FOOTER}\nand so on", "[a key]\nand so on"),
        (f'"{HEADER}\\n{LINE}\\nabc=\\n{FOOTER}\\n" is it', '"[a key]\\n" is it'),
        (f"{HEADER}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES,0A\n\n{LINE}\n{FOOTER}", "[a key]"),
    ],
)
def test_a_private_key_is_masked_and_the_prose_after_it_stays(text, shown):
    assert secrets.masked(text) == shown


def test_a_password_that_is_a_plain_word_is_known_beside_its_name():
    known = secret_values.with_their_names("DB_PASSWORD", "bluewhale")
    assert (
        secrets.masked('DB_PASSWORD="bluewhale" is no bluewhale', known)
        == '[a key]" is no bluewhale'
    )
    assert secret_values.with_their_names("URL", "mysql://ann:8392@db/app") == {"ann:8392@"}
    assert not secret_values.with_their_names("DB_PASSWORD", "postgres")


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_secret_is_known_inside_a_longer_text_in_base64(user):
    header = base64.b64encode(f"{user}:{WORD}".encode()).decode()
    assert secrets.added("", header, secret_values.spellings(WORD))


def test_a_secret_that_was_cut_short_is_masked():
    assert secrets.masked(f"> Bash login {HEX[:20]}…", [HEX]) == "> Bash login [a key]…"
