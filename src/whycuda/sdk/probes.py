"""What an application's `probe.py` needs in order to run it."""

from whycuda.host.processes.starting import Processes, Unavailable
from whycuda.model.observed.probes import Job
from whycuda.host.files import is_root_in_users_folder
from whycuda.observe.probes.caches import scratch_for

__all__ = ["Job", "Processes", "Unavailable", "is_root_in_users_folder", "scratch_for"]
