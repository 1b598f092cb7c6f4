"""conda, mamba and micromamba: environment.yml, with its section for pip."""

import os
import tempfile
from collections.abc import Sequence

from whycuda.knowledge.portability import Platform
from whycuda.model.requirements import normalised
from whycuda.observe.projects.environment_files import channels_in, pip_entries
from whycuda.observe.projects.listing import located
from whycuda.observe.projects.reading import read_project, read_saved
from whycuda.repair.packages.conda_tools import conda_settings, find_conda
from whycuda.repair.projects.draft import Draft, ProjectError
from whycuda.repair.projects.formats import lines
from whycuda.repair.projects.package_requests import Exclusion, PackageRequest
from whycuda.repair.projects.tools.base import Pending, refuse_if_from_conda
from whycuda.repair.projects.tools.pip import Pip

_WITH_A_PATH = ("-r", "--requirement", "-c", "--constraint", "-f", "--find-links")


class Conda(Pip):
    def sync_words(self) -> str:
        name = os.path.basename(self.project.file)
        return f"{self.target.conda_tool or 'conda'} env update -f {name}"

    def require(self, draft: Draft, request: PackageRequest, platform: Platform | None) -> None:
        if not request.conda:
            refuse_if_from_conda(request, self.target)
            super().require(draft, request, platform)
            return
        spec = request.name + " " * (" " in request.versions) + request.versions
        entries = draft.entries(normalised(request.name), conda=True)
        for entry in entries:
            channel, separator, _ = entry.text.rpartition("::")
            lines.replace_line(draft, entry, [channel + separator + spec])
        if not entries:
            # conda has no conditions in this file. conda-lock and conda-devenv obey this comment.
            selector = f"  # [{platform.subdir.partition('-')[0]}]" if platform else ""
            lines.add_conda_entry(draft, self.project.file, spec + selector)

    def exclude(self, draft: Draft, exclusion: Exclusion, platform: Platform | None) -> None:
        if not exclusion.conda:
            super().exclude(draft, exclusion, platform)
            return
        if exclusion.brought_by:
            raise ProjectError(f"conda's {exclusion.brought_by[0]} requires {exclusion.name}")
        for entry in draft.entries(exclusion.name, conda=True):
            lines.replace_line(draft, entry, [])

    def add(self, draft: Draft, entry: str) -> None:
        lines.add_pip_entry(draft, self.project.file, entry)

    def variables(self) -> dict[str, str]:
        return super().variables() | conda_settings(self.target.prefix or "", None, self.folder)

    def pending(self, names: Sequence[str]) -> Pending:
        """Ask pip about its section. conda only has to find that its own entries fit together."""
        text, listing = read_saved(self.project.file), read_project(self.project, self.target)
        of_conda = [it for it in listing.declarations if it.conda]
        if any(it.name in map(normalised, names) for it in of_conda):
            words = [find_conda(self.target), "install", "--dry-run", "--yes", "--quiet"]
            words += (f"--channel={it}" for it in channels_in(text) if it != "nodefaults")
            self.run([*words, "--prefix", self.target.prefix or "", *(it.text for it in of_conda)])
        entries = [self._with_full_path(entry) for entry, _ in pip_entries(text)]
        with tempfile.TemporaryDirectory() as folder:
            with open(path := os.path.join(folder, "pip.txt"), "w", encoding="utf-8") as file:
                file.write("\n".join(entries))
            return self.pending_from(path) if entries else Pending()

    def _with_full_path(self, entry: str) -> str:
        """Return an option as a file in another folder must give it."""
        option, _, place = entry.partition(" ")
        full = located(place.strip(), self.project.file).replace(os.sep, "/").replace(" ", r"\ ")
        return f"{option} {full}" if option in _WITH_A_PATH else entry
