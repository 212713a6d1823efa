"""Small histories for the gate to judge."""

from pathlib import PurePath

from agent_queue.core.gate.findings import Policy
from agent_queue.git.command import Git
from agent_queue.service.gate.inspection import NetChange, of_branch
from support.world import Place


def history(folder, *commits):
    """Each commit gives files their text. None removes one, and a PurePath makes it a link."""
    place = Place(folder / "history")
    place.path.mkdir()
    place.git("init", "-qb", "main")
    for files in commits:
        for name, text in files.items():
            (place.path / name).unlink(missing_ok=True)
            if isinstance(text, PurePath):
                (place.path / name).parent.mkdir(parents=True, exist_ok=True)
                (place.path / name).symlink_to(text)
            elif text is not None:
                place.write({name: text})
        place.git("add", "-A")
        place.git("commit", "-qm", "change", "--allow-empty")
    return Git(place.path)


def judged(folder, before, change, **terms):
    usual = Policy(check="pytest", setup=None, protected=(), title="")
    git = history(folder, before, change)
    return of_branch(
        NetChange(git, *git("rev-parse", "HEAD~", "HEAD").split()), usual._replace(**terms)
    )
