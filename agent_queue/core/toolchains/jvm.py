"""Gradle and Maven builds."""

import re
import shlex

from agent_queue.core.toolchains.commands import run_in
from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.toolchains.recipe import Recipe

_SETTINGS = ("settings.gradle", "settings.gradle.kts")
_BUILDS = ("build.gradle", "build.gradle.kts")


def recipe(folder: Folder) -> Recipe:
    """Where both build the same code, the one with a wrapper wins, then the one that is installed."""
    is_gradle = folder.has("gradlew", *_SETTINGS, *_BUILDS)
    if not folder.has("pom.xml"):
        return _gradle(folder) if is_gradle else Recipe()
    if is_gradle and not folder.has("mvnw"):
        has_only_gradle = folder.is_installed("gradle") and not folder.is_installed("mvn")
        if _has_gradle_wrapper(folder) or has_only_gradle:
            return _gradle(folder)
    return _maven(folder)


def _has_gradle_wrapper(folder: Folder) -> bool:
    # A rule that ignores *.jar often leaves the script without the part that it starts.
    return folder.has("gradlew") and folder.has("gradle/wrapper/gradle-wrapper.jar")


def _gradle(folder: Folder) -> Recipe:
    # A daemon would outlive the check, in a worktree that may be gone by then.
    arguments = "test --no-daemon"
    root = next((place for place in (folder, *folder.parents()) if place.has(*_SETTINGS)), folder)
    if _has_gradle_wrapper(root) or (root.has("gradlew") and not root.is_installed("gradle")):
        return Recipe(f"{folder.route_to(root)}/gradlew {arguments}")
    return Recipe(f"gradle {arguments}", programs=("gradle",))


def _maven(folder: Folder) -> Recipe:
    root = folder
    for parent in folder.parents():
        modules = re.findall(r"<module>([^<]*)</module>", parent.text("pom.xml"))
        if any(parent.at(module.strip()) is root for module in modules):
            root = parent
    check = "./mvnw -B test" if root.has("mvnw") else "mvn -B test"
    if root is not folder:
        # Without -am, sibling modules would come from ~/.m2 and not from this commit.
        check += f" -pl {shlex.quote(root.route_to(folder))} -am"
    return Recipe(run_in(root, check, folder), programs=() if root.has("mvnw") else ("mvn",))
