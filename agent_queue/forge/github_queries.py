"""These are the queries and mutations that we send to GitHub in GraphQL."""

# Either view of classic protection may be hidden: the first from administrators,
# and the second from everyone else.
RULES = """
query($owner: String!, $name: String!, $branch: String!, $ref: String!) {
  repository(owner: $owner, name: $name) {
    mergeCommitAllowed squashMergeAllowed rebaseMergeAllowed
    mergeQueue(branch: $branch) { id }
    ref(qualifiedName: $ref) {
      refUpdateRule { viewerCanPush requiredApprovingReviewCount requiredStatusCheckContexts \
requiresLinearHistory }
      branchProtectionRule { requiresApprovingReviews requiredStatusCheckContexts \
requiresLinearHistory lockBranch }
    }
  }
}"""

# Two connections for each pull request keep a hundred of them at two points.
# The repository is asked for so that losing access to it is an error, and not a hundred deletions.
LOOK = """
query($owner: String!, $name: String!, $ids: [ID!]!) {
  repository(owner: $owner, name: $name) { id }
  nodes(ids: $ids) {
    ... on PullRequest {
      state headRefOid baseRefName title isDraft isInMergeQueue
      mergeCommit { oid }
      statusCheckRollup { state commit { oid } }
      latestOpinionatedReviews(last: 100, writersOnly: true) { nodes { state fullDatabaseId } }
      reviews(last: 100, states: [COMMENTED, APPROVED]) {
        nodes { state fullDatabaseId authorCanPushToRepository author { __typename login } }
      }
    }
  }
}"""

MERGE_STATE = """
query($id: ID!) {
  node(id: $id) {
    ... on PullRequest { state headRefOid isDraft mergeStateStatus isInMergeQueue \
isMergeQueueEnabled }
  }
}"""

ENQUEUE = """
mutation($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId }
}"""

MARK_READY = (
    "mutation($id: ID!) "
    "{ markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId } }"
)

MARK_DRAFT = (
    "mutation($id: ID!) "
    "{ convertPullRequestToDraft(input: {pullRequestId: $id}) { clientMutationId } }"
)

# `lastEditedAt` is of the body alone. Renames have their own list,
# so that no number of labellings can hide one.
ISSUE_HISTORY = """
query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issue(number: $number) {
      lastEditedAt
      renames: timelineItems(last: 1, itemTypes: [RENAMED_TITLE_EVENT]) {
        nodes { ... on RenamedTitleEvent { createdAt } }
      }
      labellings: timelineItems(last: 100, itemTypes: [LABELED_EVENT]) {
        nodes { ... on LabeledEvent { createdAt label { name } actor { __typename login } } }
      }
    }
  }
}"""
