"""The other tools: how each is started, and how it says that something is an error."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Rival:
    name: str
    start: str
    """Python code that does what its command does. `site` is the folder that holds it."""
    commands: tuple[tuple[str, ...], ...]
    """The arguments of each run. The first is the one that is timed."""
    error: str
    """A regular expression for the first line of anything that it calls an error."""
    no_gpu: str = "(?!)"
    """Such a line that says only that there is no GPU or driver."""

    def command(self, python: Path, site: Path, arguments: tuple[str, ...]) -> list[str]:
        """Its folder comes last on `sys.path`, so that it hides none of the case's packages."""
        prelude = f"import sys; site = {str(site)!r}; sys.path.append(site); "
        return [
            str(python),
            "-c",
            f"{prelude}sys.argv[0] = {self.name!r}; {self.start}",
            *arguments,
        ]


RIVALS = (
    Rival(
        "env-doctor",
        "from env_doctor.cli import main; main()",
        # Only the JSON says why an import failed, and only the text has the verdicts on versions.
        (("check",), ("check", "--json")),
        error=r'^  "status": "fail"|❌ (CRITICAL CONFLICT|ARCHITECTURE MISMATCH|Critical issues)',
    ),
    Rival(
        "cuda-doctor",
        "from cuda_doctor.cli import main; main()",
        (("diagnose", "--verbose"),),
        error=r"^  ✗ [A-Z]+\d+  ",
        no_gpu=r"GPU00[12]|TORCH002|D003",
    ),
    Rival(
        "ai-infradr",
        "from ai_infradr.cli.main import main; sys.exit(main())",
        (("--verbose",),),
        error=r"^(CRITICAL|HIGH|MEDIUM)  ",
        no_gpu=r"NVIDIA_DRIVER_NOT_VISIBLE|TORCH_CUDA_UNAVAILABLE",
    ),
    Rival(
        "cudnn.collect_env",
        # As a file, it reports even where `import cudnn` fails. Its README advises that.
        "import runpy; runpy.run_path(site + '/cudnn/collect_env.py', run_name='__main__')",
        ((),),
        # That an environment has no PyTorch is a fact, and no complaint.
        error=r"<(import|torch probe) failed(?!.*No module named 'torch'>)|: None: \w+Error",
    ),
)
