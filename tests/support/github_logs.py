"""The log of a job of GitHub Actions, with all that the runner prints around the job's own lines."""

ERRORS = {
    "failure": "##[error]Process completed with exit code 1.",
    "cancelled": "##[error]The operation was canceled.",
}
START = [
    "Current runner version: '2.330.0'",
    "##[group]Run make test",
    "shell: /usr/bin/bash -e {0}",
    "##[endgroup]",
]
CHECKOUT_CLEAN_UP = [
    "Post job cleanup.",
    "[command]/usr/bin/git version",
    "Temporarily overriding HOME before making global git config changes",
    *(
        f"[command]/usr/bin/git submodule foreach --recursive git config --local --unset key{number}"
        for number in range(40)
    ),
]
SERVICES = [
    "Print service container logs: postgres",
    *(f" LOG:  statement: SELECT {number}" for number in range(3000)),
    " ERROR:  relation does not exist",
    "Stop and remove container: postgres",
    "Cleaning up orphan processes",
]


def actions_log(output, conclusion):
    error = [ERRORS[conclusion]] if conclusion in ERRORS else []
    lines = [*START, *output.splitlines(), *error, *CHECKOUT_CLEAN_UP, *SERVICES]
    return "\ufeff" + "".join(f"2026-01-01T00:00:00.0000000Z {line}\n" for line in lines)
