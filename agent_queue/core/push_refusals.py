"""Why a remote has refused a push: for what a commit holds, or by a rule of the branch."""

import re

CONTENT_REFUSED = "content_refused"
PUSH_REJECTED = "push_rejected"

_OF_CONTENT = re.compile(
    r"(?i)cannot contain secrets|secrets? (?:was |were )?(?:detected|found)|push protection"
    r"|GH001|file size limit|large files? detected|larger than|`workflows?` (?:scope|permission)"
    r"|file (?:path|extension|size)s? (?:is |are )?restricted|commit message (?:must|does not)"
)
_OF_THE_BRANCH = re.compile(
    r"(?i)GH00[67]|protected (?:branch|ref)|branch \S+ is protected|through (?:a pull|the merge)"
    r"|required status check|not allowed to push|signatures|branch is currently checked out"
)


def is_for_content(said: str) -> bool:
    return bool(_OF_CONTENT.search(said))


def is_for_the_branch(said: str) -> bool:
    """Return whether the refusal is known to meet every commit that goes to the branch."""
    return bool(_OF_THE_BRANCH.search(said)) and not is_for_content(said)


def may_be_one_commits(code: str, message: str) -> bool:
    """Return whether the other commits of a refused push might be taken without one of them."""
    return code == CONTENT_REFUSED or (code == PUSH_REJECTED and not is_for_the_branch(message))
