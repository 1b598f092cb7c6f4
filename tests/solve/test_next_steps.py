"""What `solve` says that a change costs, and that it suggests only steps which can help."""

import pytest

from tests.solve.test_packages import installed_by, module

pytestmark = pytest.mark.usefixtures("safe_isolation")


@pytest.mark.parametrize(
    ("complaint", "is_risky"),
    [
        ("Weights only load failed. Loading all can result in arbitrary code execution.", True),
        ("Due to a serious vulnerability issue in `load`, this file is refused.", True),
        ("This format is no longer read.", False),
    ],
)
def test_going_back_to_a_release_without_a_safety_check_has_its_cost_told(
    project, complaint, is_risky
):
    project.publish("weights", "2.5", module("weights", "def load(): pass"))
    refusing = f"def load(): raise RuntimeError({complaint!r})"
    project.install("weights", "2.6", module("weights", refusing))
    project.write("import weights\nweights.load()")
    report = project.solve("--yes")
    assert installed_by(report) == {"weights==2.5"}
    costs = [it["text"] for it in report["findings"][0]["evidence"] if it["label"] == "costs"]
    assert ["security risk" in it for it in costs] == [True] * is_risky


@pytest.mark.parametrize(
    ("options", "way"),
    [
        ([], "with --yes"),
        (["--dry-run"], "with --yes in place of --dry-run"),
        (["--offline", "--yes"], "without --offline"),
    ],
)
def test_where_downloads_were_not_allowed_the_only_next_step_is_to_allow_them(
    project, options, way
):
    project.install("hub", "2.0", module("hub"))
    project.install("painter", "1.0", module("painter", "from hub import cached"), requires=["hub"])
    project.write("import painter")
    said = " ".join(project.whycuda("solve", *options, "--", *project.command).stdout.split())
    assert said.endswith(f"need a download, run this again {way}.")
    assert said.count("not checked:") == 1
    assert "other releases of hub, other releases of painter" in said


def test_a_remedy_that_a_trial_tried_in_vain_says_so(project):
    project.write("exit('torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB')")
    report = project.solve()
    remedies = [it for each in report["findings"] for it in each["remedies"]]
    setting = "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True"
    marked = [it["commands"] for it in remedies if "was not enough" in it["summary"]]
    assert marked == [[f"export {setting}"]]
    assert f"running with {setting}" in report["ruled_out"]
    assert not any("batch" in it for it in report["ruled_out"])  # the remedy's other advice
