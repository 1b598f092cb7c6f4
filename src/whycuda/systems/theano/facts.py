"""What only Theano and its descendants have."""

from typing import Literal

from whycuda.sdk.records import FileHolder, Record

Backend = Literal["cpu", "gpu", "cuda", "opencl"]
"""As the value of `device` starts. `gpu` compiles with nvcc; the last two go through pygpu."""

DRIVER_LINK = "libcuda.so"
"""The only name under which libgpuarray asks for the driver."""


class ConfigEntry(Record, frozen=True, kw_only=True):
    """A key that the user has set."""

    key: str
    """The key that is meant, with dots whatever the release's separator: `dnn.enabled`."""
    written: str
    section: str | None = None
    """None for a flag."""
    value: str
    path: str | None = None
    source: str
    standing: Literal["read", "overridden", "misplaced", "unknown"]
    allowed: tuple[str, ...] = ()
    """The values that the release accepts, where it has a list."""
    number: Literal["int", "float"] | None = None
    """What the release makes of the value, where it takes a number."""
    withdrawn: bool = False
    """Whether the release keeps the key only to refuse any value."""
    resembles: str | None = None
    """For an unknown key, a known one of nearly that name."""


class FileFault(Record, frozen=True, kw_only=True):
    """Why an rc file is not read."""

    kind: Literal["marked", "syntax", "undecodable", "line-ends", "misnamed", "absent", "closed"]
    path: str
    line: int | None = None
    detail: str = ""
    by_locale: bool = False
    """Whether an undecodable file may yet be read, since the locale has an encoding of its own."""


class CompileLock(Record, frozen=True, kw_only=True):
    path: str
    alive: bool
    holder: FileHolder | None = None
    elsewhere: bool = False
    """Whether the holder is on another host, and so is judged by the lock's age."""
    quiet_seconds: int = 0


class Versioned(Record, frozen=True):
    path: str
    version: str | None


class UnusedCudnn(Record, frozen=True):
    """A cuDNN that would suit, on a machine where Theano finds none."""

    header: Versioned
    library: str
    """The file for the linker."""


class TheanoFacts(Record, frozen=True, kw_only=True, tag="theano", tag_field="kind"):
    flags_variable: str
    flags: str = ""
    separator: str = "."
    rc_file: str
    """The file to which a new key is added."""
    entries: tuple[ConfigEntry, ...] = ()
    file_faults: tuple[FileFault, ...] = ()
    backends: tuple[Backend, ...] = ("cpu",)
    """The back ends that this release has."""
    backend: Backend = "cpu"
    """The back end that is asked for, or its successor where it has been removed."""
    lacks_blas_record: bool = False
    """Whether the import asks NumPy for a record of its BLAS that this NumPy does not have."""
    pygpu: Versioned | None = None
    nvcc: Versioned | None = None
    cudnn_state: Literal["unwanted", "absent", "partial", "overlooked", "found"] = "unwanted"
    """What the compile test finds. `partial` is a header with no library, or the reverse."""
    cudnn_header: Versioned | None = None
    cudnn_library: str | None = None
    unused_cudnn: UnusedCudnn | None = None
    header_of_library: Versioned | None = None
    """The `cudnn.h` that came with the library, which need not be the one that Theano takes."""
    stale_module: Versioned | None = None
    """The cached GPU module, with the CUDA that it was built for, where that is not nvcc's."""
    locks: tuple[CompileLock, ...] = ()

    def entry(self, key: str) -> ConfigEntry | None:
        return next((it for it in self.entries if (it.key, it.standing) == (key, "read")), None)

    def value(self, key: str, default: str = "") -> str:
        entry = self.entry(key)
        return entry.value if entry else default

    def spelled(self, key: str) -> str:
        """Return a dotted key as this release writes it."""
        return key.replace(".", self.separator)

    def place_of(self, key: str) -> tuple[str, str, str]:
        """Return the file, section and option in which the key is best changed."""
        entry = self.entry(key)
        section, _, option = key.rpartition(".")
        return (entry and entry.path) or self.rc_file, self.spelled(section) or "global", option
