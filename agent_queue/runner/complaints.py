"""The words in which the CLIs tell of a limit, a lost login or a fault of the service."""

LIMIT = (
    r"hit your [\w ]{0,20}limit|usage limit (reached|exceeded)|(?<!disk )quota exceeded"
    r"|credit balance is too low|out of credits"
)
LOGIN = r"not logged in|invalid api key|login expired|please run /login"

# Where the text is known to be the CLI's own error, and not the task's output, more is trusted.
API_LIMIT = (
    rf"{LIMIT}|\b(402|429)\b|rate.?limit|usage limits?|(?<!disk )quota"
    r"|resource.?(has been )?exhausted"
    r"|insufficient.(credit|balance|fund)|payment required|spend(ing)? (cap|limit)"
)
_NO_LOGIN = (
    rf"{LOGIN}|\b401\b|authenticat|unauthorized|set an auth method|could not be refreshed"
    r"|(sign|log) in again|token (has )?(expired|been revoked)"
    r"|api key (is )?(not valid|missing|expired)|(incorrect|no|missing) api key"
    r"|must specify the \w+_API_KEY|missing environment variable"
    r"|token refresh failed|invalid_grant"
)
# Claude Code's words for a busy lock also advise signing in again.
_RENEWAL_UNDER_WAY = r"another claude code process is (refreshing|renewing|holding)"
API_LOGIN = rf"(?s:\A(?!.*{_RENEWAL_UNDER_WAY}).*?)({_NO_LOGIN})"
RENEWAL_REFUSED = r"could not be refreshed|token refresh failed|invalid_grant"
OUTAGE = (
    r"\b(?<![.:/-])5(0[0234]|2\d)\b(?! ?(tokens|ms|[kmg]?b)\b)"
    r"|overloaded|at capacity|high demand|bad gateway"
    r"|internal.?(server.?)?error|(service|temporarily|currently).?unavailable"
    r"|gateway.?time.?out|server.side issue"
    r"|connection.?(error|refused|reset|closed|lost|failed)"
    r"|(unable to|cannot|could not|failed to) connect"
    r"|stream disconnected|error sending request|fetch failed|socket hang up|network error"
    r"|request timed out|socket connection was closed|premature.close|other side closed"
    r"|\bE(CONNREFUSED|CONNRESET|TIMEDOUT|NOTFOUND|AI_AGAIN|HOSTUNREACH|NETUNREACH|NETDOWN)\b"
    r"|\bUND_ERR_|\bGOAWAY\b|error: terminated\b|without a finish reason|missing finish_reason"
    rf"|litellm\.(Timeout|APIError|MidStreamFallbackError)|{_RENEWAL_UNDER_WAY}"
)
# An organisation's settings can forbid the mode in which a confined Codex or Gemini runs.
MODE_FORBIDDEN = (
    r"requirements do not allow `sandbox_mode|YOLO mode is disabled"
    r"|`(sandbox_mode|permission_profile)` is disallowed by requirements"
)


def with_status(message: str, status: int | None) -> str:
    """Add the HTTP status to an error, since providers share that and not their wording."""
    if status and str(status) not in message:
        return f"{message} (HTTP {status})"
    return message
