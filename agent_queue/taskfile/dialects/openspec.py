"""OpenSpec: `## 1. Group`, and a task on each `1.1` line."""

from agent_queue.taskfile.dialects.numbered import Numbered, number_of


class OpenSpec(Numbered):
    kind = "OpenSpec"

    def is_recognised(self) -> bool:
        return self.mostly(number_of) or "openspec/" in self.outline.name
