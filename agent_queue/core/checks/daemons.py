"""Recognises the build daemons that may outlive a check.

They are harmless, because they read the code under test anew for each build.
"""

import posixpath

_JVM_CLASSES = (
    "org.gradle.launcher.daemon.bootstrap.GradleDaemon",
    "org.jetbrains.kotlin.daemon.KotlinCompileDaemon",
    "org.mvndaemon.mvnd.common.MavenDaemon",
)
_PROGRAMS = ("sccache", "watchman")


def is_build_daemon(arguments: list[str]) -> bool:
    """Return whether a process with this command line is a build tool's daemon."""
    if not arguments:
        return False
    program = posixpath.basename(arguments[0])
    if program in _PROGRAMS or program.startswith("bazel("):
        return True
    return program == "java" and any(name in arguments for name in _JVM_CLASSES)
