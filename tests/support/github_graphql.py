"""The fake GitHub's GraphQL, executed against the published schema."""

from functools import cache

import graphql

from support.github_description import graphql_schema
from support.github_repository import WRITERS, Refusal

ERROR_TYPES = {403: "FORBIDDEN", 404: "NOT_FOUND"}


@cache
def _parsed(query):
    document = graphql.parse(query)
    errors = graphql.validate(graphql_schema(), document)
    assert not errors, errors
    return document


def execute(repo, query, variables):
    """The answer, and its cost in points."""
    root = Root(repo)
    result = graphql.execute_sync(
        graphql_schema(), _parsed(query), root, variable_values=variables, field_resolver=_field
    )
    answer = {"data": result.data}
    for error in result.errors or ():
        assert isinstance(error.original_error, Refusal), error
        kind = ERROR_TYPES.get(error.original_error.status, "UNPROCESSABLE")
        answer.setdefault("errors", []).append(
            {"type": kind, "path": error.path, "message": error.message}
        )
    # GitHub's formula: a request for each connection of each parent, by the hundred, and at least one.
    return answer, max(1, round(root.connections / 100))


def _field(source, info, **arguments):
    """A field that the fake lacks is an error, where the default would quietly give null."""
    value = (
        source[info.field_name] if isinstance(source, dict) else getattr(source, info.field_name)
    )
    if graphql.get_named_type(info.return_type).name.endswith("Connection"):
        assert 1 <= (arguments.get("first") or arguments.get("last") or 0) <= 100, (
            "a connection needs first or last"
        )
        assert not info.path.prev or "Connection" not in "".join(_types_above(info.path)), (
            "count nested connections"
        )
        info.root_value.connections += 1
    return value(**arguments) if callable(value) else value


def _types_above(path):
    while path:
        yield path.typename or ""
        path = path.prev


def _forbidden():
    raise Refusal(403, "Resource not accessible by personal access token")


class Root:
    """Queries and mutations, by their names in the schema."""

    def __init__(self, repo):
        self.repo = repo
        self.connections = 0

    def repository(self, owner, name, followRenames):
        repo = self.repo
        if (owner, name) != (repo.owner, repo.name):
            raise Refusal(404, f"Could not resolve to a Repository with the name '{owner}/{name}'.")
        return {
            "id": "R_1",
            "mergeCommitAllowed": "merge" in repo.methods,
            "squashMergeAllowed": "squash" in repo.methods,
            "rebaseMergeAllowed": "rebase" in repo.methods,
            "mergeQueue": lambda branch: (
                {"id": "MQ_1"} if repo.has_merge_queue and branch == repo.target else None
            ),
            "ref": self._ref,
            "issue": lambda number: repo.issue(number).in_graphql(),
        }

    def node(self, id):
        return self._described(self._pull(id))

    def nodes(self, ids):
        assert len(ids) <= 100, "GitHub takes at most 100 ids"
        pulls = {pull.node: pull for pull in self.repo.pulls.values()}
        return [self._described(pulls[id]) if id in pulls else _no_node(id) for id in ids]

    def markPullRequestReadyForReview(self, input):
        self._pull(input["pullRequestId"]).draft = False
        return {"clientMutationId": None}

    def convertPullRequestToDraft(self, input):
        self.repo.check_draft(True)
        self._pull(input["pullRequestId"]).draft = True
        return {"clientMutationId": None}

    def enqueuePullRequest(self, input):
        pull = self._pull(input["pullRequestId"])
        if not self.repo.has_merge_queue:
            raise Refusal(422, "The branch has no merge queue")
        if input.get("expectedHeadOid", pull.head) != pull.head:
            raise Refusal(422, "The head has moved")
        if pull.draft or self.repo.is_blocked(pull) or self.repo.conflicts(pull):
            raise Refusal(422, "Pull request is not mergeable")
        pull.is_queued = True
        return {"clientMutationId": None}

    def _pull(self, id):
        for pull in self.repo.pulls.values():
            if pull.node == id:
                return pull
        raise _no_node(id)

    def _ref(self, qualifiedName):
        repo, branch = self.repo, qualifiedName.removeprefix("refs/heads/")
        if branch not in repo.branches:
            return None
        if repo.protection != "classic" or branch != repo.target:
            return {"refUpdateRule": None, "branchProtectionRule": None}
        rule = {
            "requiredStatusCheckContexts": list(repo.required),
            "requiresLinearHistory": repo.is_linear,
        }
        if repo.is_admin:
            rule |= {"requiresApprovingReviews": True, "lockBranch": False}
            return {"refUpdateRule": None, "branchProtectionRule": rule}
        rule |= {"viewerCanPush": True, "requiredApprovingReviewCount": 1}
        return {"refUpdateRule": rule, "branchProtectionRule": _forbidden}

    def _described(self, pull):
        repo = self.repo
        rollup = repo.rollup(pull.head)

        def reviews(last, writersOnly):
            found = repo.verdicts(pull, writersOnly)[-last:]
            return {
                "nodes": [
                    {"state": review.state, "fullDatabaseId": str(review.id)} for review in found
                ]
            }

        def all_reviews(last, states):
            found = [review for review in pull.reviews if review.state in states]
            return {"nodes": [_review(review) for review in found[-last:]]}

        return {
            "__typename": "PullRequest",
            "reviews": all_reviews,
            "state": pull.state.upper(),
            "headRefOid": pull.head,
            "baseRefName": pull.base,
            "title": pull.title,
            "isDraft": pull.draft,
            "isInMergeQueue": pull.is_queued,
            "isMergeQueueEnabled": repo.has_merge_queue and pull.base == repo.target,
            "mergeCommit": pull.merge_commit and {"oid": pull.merge_commit},
            "mergeStateStatus": lambda: repo.merge_state(pull),
            "statusCheckRollup": rollup and {"state": rollup, "commit": {"oid": pull.head}},
            "latestOpinionatedReviews": reviews,
        }


def _review(review):
    login = review.author.removesuffix("[bot]")
    is_app = login != review.author
    return {
        "state": review.state,
        "fullDatabaseId": str(review.id),
        "authorCanPushToRepository": is_app or login in WRITERS,
        "author": {"__typename": "Bot" if is_app else "User", "login": login},
    }


def _no_node(id):
    return Refusal(404, f"Could not resolve to a node with the global id of '{id}'.")
