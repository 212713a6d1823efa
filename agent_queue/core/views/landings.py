"""Landings and the merge train, as JSON."""

from agent_queue.core.landing import requests
from agent_queue.core.model import Landing
from agent_queue.core.queue import Queue
from agent_queue.core.text import format_time
from agent_queue.core.views import Json


def landing_view(queue: Queue, landing: Landing) -> Json:
    view: Json = {"status": "queued" if landing.open else landing.status, "branch": landing.branch}
    view["into"] = landing.route.target
    if landing.task:
        view["id"] = landing.task
    if landing.open:
        view["position"] = 1 + sum(each.id < landing.id for each in queue.open_landings())
    elif landing.status == "merged":
        view |= {"commit": landing.commit} | ({"flaky": True} if landing.flaky else {})
    elif landing.status == "conflict":
        view["files"] = landing.files
    elif landing.status == "check_failed":
        view |= {"log": landing.log, "tail": landing.tail} | ({"target_red": True} if landing.target_red else {})
        view |= {"log_host": landing.log_host} if landing.log_host else {}
    return view


def train_view(queue: Queue) -> Json:
    def entry(landing: Landing) -> Json:
        seen = {"status": landing.status, "branch": landing.branch, "id": landing.task, "host": landing.host}
        return seen | {"requested_at": format_time(landing.requested_at)}

    closed = [each for each in queue.ledger.landings.values() if not each.open]
    closed.sort(key=lambda each: (each.finished_at, each.id), reverse=True)
    return {
        "batch": [entry(each) for each in queue.open_landings() if each.status != "queued"],
        "waiting": [entry(each) for each in queue.open_landings() if each.status == "queued"],
        "recent_merges": [
            entry(each)
            | {"summary": requests.summary(each), "finished_at": format_time(each.finished_at), "flaky": each.flaky}
            | {"commit": each.commit if each.status == "merged" else None, "seconds": each.seconds or {}}
            for each in closed[:10]
        ],
    }
