from agent_queue.runner.clis.claude import Claude


def test_an_event_that_is_not_utf8_is_logged_as_it_is():
    logged = []
    line = b'{"type": "result", "result": "\xff"}'
    Claude(logged.append).read_line(line)
    assert logged == [line + b"\n"]
