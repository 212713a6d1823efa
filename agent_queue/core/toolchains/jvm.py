"""Guesses how Gradle and Maven builds are tested."""

import re
import shlex

from agent_queue.core.toolchains.commands import run_in
from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.toolchains.recipe import Recipe

_SETTINGS = ("settings.gradle", "settings.gradle.kts")
_BUILDS = ("build.gradle", "build.gradle.kts")


def recipe(folder: Folder) -> Recipe:
    """Return how to test the Gradle or Maven build in this folder, or an empty recipe.

    Where both build the same code, the one with a wrapper wins, then the one that is installed.
    """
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
    """Return the recipe for a Gradle build, which uses the project's wrapper if it can."""
    # A daemon would outlive the check, in a worktree that may be gone by then.
    arguments = "test --no-daemon"
    root = folder.nearest_with(*_SETTINGS) or folder
    if _has_gradle_wrapper(root) or (root.has("gradlew") and not root.is_installed("gradle")):
        return Recipe(f"{folder.route_to(root)}/gradlew {arguments}")
    return Recipe(f"gradle {arguments}", programs=("gradle",))


def _maven(folder: Folder) -> Recipe:
    """Return the recipe for a Maven module, run from the outermost build that includes it."""
    root = folder
    for parent in folder.parents():
        modules = re.findall(r"<module>([^<]*)</module>", parent.text("pom.xml"))
        if any(parent.at(module.strip()) is root for module in modules):
            root = parent

    arguments = "-B test"
    if root is not folder:
        # Without -am, sibling modules would come from ~/.m2 and not from this commit.
        arguments += f" -pl {shlex.quote(root.route_to(folder))} -am"
    if root.has("mvnw"):
        return Recipe(run_in(root, f"./mvnw {arguments}", folder))
    return Recipe(run_in(root, f"mvn {arguments}", folder), programs=("mvn",))
