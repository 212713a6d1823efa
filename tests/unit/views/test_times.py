import time

import pytest
from support.queues import queue_of

from agent_queue.core.views import inbox, report, report_outline


@pytest.fixture
def in_japan():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        yield
    time.tzset()


def test_a_time_in_a_sentence_is_the_users_own(in_japan):
    page = report.page("app", queue_of(), 60, inbox.Machine())
    assert page["since"] == "1970-01-01T00:01:00.000+00:00"
    assert report_outline.outline(page)["scope"] == "Since 1970-01-01 09:01 JST."
