"""Starts whycuda from whycuda.pyz, having unpacked the packages for this Python.

It replaces shiv's own start, which needs a home folder that can be written and locked. Any Python
can read this file, so that an old one gets a sentence and no traceback.
"""
# ruff: noqa: UP031, UP036, RET503

import os
import sys

ARCHIVE = os.path.abspath(os.path.dirname(__file__))
"""`whycuda.host.invocation` reads this."""

_CONTENTS = "site-packages/"  # where shiv puts what it is given
_WRONG_CALL = 2
_IN_USE = "in-use"
"""A file in each cached copy. Its time is the last start, and each run holds it locked."""
_UNUSED_SECONDS = 30 * 24 * 3600


def main():
    if sys.version_info < (3, 10):
        _refuse("needs Python 3.10 or newer")
    _import_last_from_the_target()
    from contextlib import ExitStack

    with ExitStack() as at_end:  # not `atexit`, whose earlier handlers whycuda skips
        _run_from(_packages(at_end))


def _run_from(folder):
    sys.path.insert(0, folder)
    own = {name.partition(".")[0] for name in os.listdir(folder)}
    for name in [name for name in sys.modules if name.partition(".")[0] in own]:
        del sys.modules[name]  # a .pth file has imported the target's copy
    from whycuda.__main__ import main as run

    run(sys.executable if _is_an_environment() else None)


def _import_last_from_the_target():
    """Let neither PYTHONPATH nor an import hook of the target supply a module that whycuda has."""
    given = os.environ.get("PYTHONPATH")
    late = (
        {os.path.normcase(os.path.abspath(it)) for it in given.split(os.pathsep)} if given else ()
    )
    del sys.path[0]  # the archive
    sys.path.sort(key=lambda folder: os.path.normcase(folder) in late)
    sys.meta_path.sort(key=lambda it: not getattr(it, "__module__", "").startswith("_frozen"))


def _is_an_environment():
    """Whether this Python was made for a project. Any other may just have been at hand."""
    has = os.listdir(sys.prefix)
    return "pyvenv.cfg" in has or ("conda-meta" in has and "condabin" not in has)


def _packages(at_end):
    """Return the folder of the unpacked packages: the cached one, or one for this run alone."""
    import json
    from importlib.machinery import EXTENSION_SUFFIXES

    kind = EXTENSION_SUFFIXES[0].split(".")[1]  # such as cpython-312-x86_64-linux-gnu
    kinds = json.loads(_read(_CONTENTS + "pythons.json"))
    if kind not in kinds:
        _refuse("has no packages for %s, only for %s" % (kind, ", ".join(kinds)))
    parts, count = kinds[kind]["parts"], kinds[kind]["files"]
    cache = _cache()
    if not cache:
        return _unpack(parts, [], at_end)
    kept = os.path.join(cache, json.loads(_read("environment.json"))["build_id"][:16] + "-" + kind)
    if not (_is_whole(kept, count) and _hold(kept, at_end)):
        fresh = _unpack(parts, [cache], at_end)
        if not (os.path.dirname(fresh) == cache and _keep(fresh, kept, count)):
            return fresh
        _hold(kept, at_end)
    _remove_unused(cache)
    return kept


def _read(name):
    return __loader__.get_data(name.replace("/", os.sep))


def _cache():
    """Return the folder for unpacked copies, unless there is no home or it is another user's."""
    base = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(base) and os.name == "nt":
        base = os.environ.get("LOCALAPPDATA", "")
    elif not os.path.isabs(base):
        home = os.path.expanduser("~")
        base = os.path.join(home, ".cache") if os.path.isdir(home) else ""
    if not os.path.isabs(base):
        return None
    cache = existing = os.path.join(base, "whycuda", "unpacked")
    while not os.path.exists(existing) and existing != os.path.dirname(existing):
        existing = os.path.dirname(existing)
    is_own = os.name == "nt" or os.stat(existing).st_uid == os.geteuid()
    return cache if is_own and _runs_code(existing) else None


def _runs_code(folder):
    return not (hasattr(os, "ST_NOEXEC") and os.statvfs(folder).f_flag & os.ST_NOEXEC)


def _is_whole(folder, count):
    """Whether no file is missing. Clusters delete the files that have not been read for a while."""
    for _, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        count -= len(files) - files.count(_IN_USE)
    return count <= 0


def _unpack(parts, preferred, at_end):
    """Return a new folder with the parts in it, which is deleted at the end unless it is moved."""
    import io
    import shutil
    import tempfile
    import zipfile

    named = [os.environ[name] for name in ("TMPDIR", "TEMP") if os.environ.get(name)]
    places = preferred + named + (["/tmp", "/var/tmp", "/dev/shm"] if os.name != "nt" else [])
    why = "programs may not run from there"
    for place in map(os.path.abspath, places):
        folder = None
        try:
            if place in preferred:
                os.makedirs(place, 0o700, exist_ok=True)
            if _runs_code(place):
                folder = tempfile.mkdtemp(prefix="unpacked-whycuda-", dir=place)
                at_end.callback(shutil.rmtree, folder, ignore_errors=True)
                for part in parts:
                    zipfile.ZipFile(io.BytesIO(_read(_CONTENTS + part))).extractall(folder)
                return folder
        except OSError as error:
            why = error.strerror
            if folder:  # a full disk gets its room back
                shutil.rmtree(folder, ignore_errors=True)
        except zipfile.BadZipFile:
            _fail("%s is damaged: copy it again" % ARCHIVE)
    _fail("cannot unpack in %s (%s): set TMPDIR to another folder" % (", ".join(places), why))


def _keep(fresh, kept, count):
    """Make a folder the cached one, and return whether there is a whole one now.

    One rename does it, so the nodes of a cluster need no lock: all but the first just fail.
    """
    import shutil
    from contextlib import suppress

    with suppress(OSError):
        os.rename(fresh, kept)
        return True
    if _is_whole(kept, count):
        return True
    with suppress(OSError):
        os.rename(kept, fresh + "-damaged")
        shutil.rmtree(fresh + "-damaged", ignore_errors=True)
        os.rename(fresh, kept)
        return True
    return False


def _hold(folder, at_end):
    """Keep a copy from being removed during this run. Return False if it is just going."""
    try:
        mark = at_end.enter_context(open(os.path.join(folder, _IN_USE), "a+"))  # noqa: SIM115
        os.utime(mark.name)
        if os.name != "nt":
            import fcntl

            fcntl.flock(mark, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:  # where nothing can be written or locked, nothing is removed
        return not isinstance(error, (BlockingIOError, FileNotFoundError))
    return os.path.exists(mark.name)


def _remove_unused(cache):
    """Delete the copies that have not been started for a long time, and that no run holds.

    The time protects a job on another node of a cluster, whose lock this one may not see.
    """
    import time
    from contextlib import ExitStack, suppress

    for name in os.listdir(cache):
        folder, gone = os.path.join(cache, name), os.path.join(cache, "unused")
        mark = os.path.join(folder, _IN_USE)
        with suppress(OSError), ExitStack() as lock:
            if time.time() - os.path.getmtime(mark) < _UNUSED_SECONDS:
                continue
            import shutil

            if os.name != "nt":  # which itself refuses to rename a folder with an open file
                import fcntl

                fcntl.flock(lock.enter_context(open(mark, "r+")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(gone, ignore_errors=True)  # what a killed start has left
            os.rename(folder, gone)
            lock.close()
            shutil.rmtree(gone)


def _refuse(why):
    name = os.path.basename(ARCHIVE)
    advice = "Start it with another Python, and add `--python %s` to examine this one"
    version = "%d.%d" % sys.version_info[:2]
    _fail("this is Python %s, and %s %s. %s" % (version, name, why, advice % sys.executable))


def _fail(message):
    sys.stderr.write("whycuda: %s\n" % message)
    sys.exit(_WRONG_CALL)
