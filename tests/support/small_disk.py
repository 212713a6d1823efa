"""A disk that can be filled without harm: a tmpfs, in a mount namespace that only this process and its children see."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress

INSIDE = "IN_OWN_MOUNT_NAMESPACE"
UNSHARE = ["unshare", "--map-root-user", "--mount"]


def enter_namespace():
    """Start this program again in a namespace of its own. False if the machine allows none."""
    if INSIDE in os.environ:
        return True
    probe = [*UNSHARE, "mount", "-t", "tmpfs", "none", os.getcwd()]
    if shutil.which("unshare") and subprocess.run(probe, capture_output=True).returncode == 0:
        os.execvpe("unshare", [*UNSHARE, *sys.orig_argv], {**os.environ, INSIDE: "1"})
    return False


@contextmanager
def mounted(folder):
    """A failure leaves a copy beside it, since the disk goes with the namespace."""
    folder.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "none", folder], check=True)
    try:
        yield
    except BaseException:
        subprocess.run(["cp", "-a", folder, folder.with_name(f"{folder.name}-copy")])
        raise
    subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(folder):
    assert os.path.ismount(folder)
    filler = folder / "filler"
    with open(filler, "wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(2**20))
    try:
        yield
    finally:
        filler.unlink()
