"""Where whycuda keeps what it remembers for this user."""

import os
import sys

from whycuda.host.files import is_root_in_users_folder, nearest_existing


def state_folder() -> str:
    base = os.environ.get("XDG_STATE_HOME", "")
    if not os.path.isabs(base):
        if sys.platform == "win32":
            base = os.environ.get("LOCALAPPDATA") or os.path.expanduser(r"~\AppData\Local")
        else:
            base = os.path.expanduser("~/.local/state")
    return os.path.join(base, "whycuda")


def make_state_folder(folder: str) -> None:
    """Create a folder for this user's state, or raise OSError."""
    # Under sudo, root's folders in a user's home would later keep that user from repairing.
    if is_root_in_users_folder(nearest_existing(folder)):
        raise PermissionError(folder)
    os.makedirs(folder, mode=0o700, exist_ok=True)


def forget_oldest(folder: str, most_files: int, most_bytes: int) -> None:
    """Delete a folder's oldest files until it is within both limits, or raise OSError."""
    with os.scandir(folder) as entries:
        files = [(entry.stat().st_mtime, entry.stat().st_size, entry.path) for entry in entries]
    total = 0
    for count, (_, size, path) in enumerate(sorted(files, reverse=True), 1):
        total += size
        if count > most_files or total > most_bytes:
            os.unlink(path)
