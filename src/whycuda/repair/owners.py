"""Under sudo or a strict umask, what a repair makes must still serve those who use its folder."""

import contextlib
import os
import stat
import sys


def make_folders(path: str, mode: int = 0o777) -> None:
    """As `os.makedirs`, but each new folder goes to the owner of the one above it."""
    parent = os.path.dirname(path)
    if not os.path.lexists(parent) and parent != path:
        make_folders(parent)
    if not os.path.isdir(path):
        os.makedirs(path, mode, exist_ok=True)
        give_to_owner_of(parent, path)


def make_shared_folder(path: str) -> None:
    """Whoever may write to the folder above it may write to this one."""
    if not os.path.isdir(path):
        make_folders(path)
        _set_mode(path, stat.S_IMODE(os.stat(os.path.dirname(path)).st_mode) | stat.S_IRWXU)


def give_to_owner_of(model: str, path: str) -> None:
    if sys.platform != "win32":
        status = os.stat(model)
        # Any member may give a file to a group. Only root may give it to a user.
        for user, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.lchown(path, user, group)


def copy_permissions(source: str, destination: str) -> None:
    give_to_owner_of(source, destination)
    os.chmod(destination, stat.S_IMODE(os.stat(source).st_mode))


def suit(staged: str, destination: str) -> None:
    """Gives it the owner and the readers of the folder that it is bound for."""
    folder, status = _nearest_folder(destination), os.lstat(staged)
    if not _has_twin(status):
        give_to_owner_of(folder, staged)
        if not stat.S_ISLNK(status.st_mode):
            _set_mode(staged, _readable_mode(status, os.stat(folder)))


def needs_own_copy(source: str, destination: str) -> bool:
    """A hard link has the owner and the mode of its twin, which may be in an installer's cache."""
    file, folder = os.lstat(source), os.stat(_nearest_folder(destination))
    if sys.platform == "win32" or not _has_twin(file):
        return False
    return (
        _readable_mode(file, folder) != stat.S_IMODE(file.st_mode)
        or (file.st_uid != folder.st_uid and os.geteuid() == 0)
        or (file.st_gid != folder.st_gid and not file.st_mode & stat.S_IROTH)
    )


def _has_twin(status: os.stat_result) -> bool:
    return status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode)


def _readable_mode(status: os.stat_result, folder: os.stat_result) -> int:
    wanted = 0o555 if status.st_mode & stat.S_IXUSR else 0o444
    return stat.S_IMODE(status.st_mode) | folder.st_mode & wanted


def _nearest_folder(path: str) -> str:
    while not os.path.isdir(path := os.path.dirname(path)):
        pass
    return path


def _set_mode(path: str, mode: int) -> None:
    with contextlib.suppress(OSError):  # not every file system keeps modes
        os.chmod(path, mode)
