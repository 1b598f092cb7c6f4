"""Wrong variables, wherever they are set."""

import json
import sys

import pytest

from tests.libraries import build, needs_compiler

pytestmark = pytest.mark.usefixtures("safe_isolation")

FAILS_ON_MODE = 'import os\nif os.environ.get("KERNEL_MODE") == "x": raise RuntimeError("no image")'


def first(report):
    return report["findings"][0]


def set_in(finding):
    return [it["text"] for it in finding["evidence"] if it["label"] == "set in"]


def test_one_variable_among_a_hundred_is_found_in_six_trials(project):
    project.install("kernels", "1.0", {"kernels.py": f"def go():\n exec({FAILS_ON_MODE!r})"})
    project.write("import kernels\nkernels.go()")
    project.variables |= {f"OTHER_{n}": str(n) for n in range(50)} | {"KERNEL_MODE": "x"}
    project.variables |= {f"LATER_{n}": str(n) for n in range(49)}
    (project.home / ".bashrc").write_text("# mine\nexport KERNEL_MODE=x\n")
    report = project.solve_and_undo()
    finding = first(report)
    assert finding["summary"] == "KERNEL_MODE=x makes the command fail"
    assert (finding["cause"], finding["certainty"]) == ("config-invalid", "proven")
    assert set_in(finding) == [f"{project.home}/.bashrc:2"]
    assert finding["remedies"][0]["commands"] == ["unset KERNEL_MODE"]
    assert len(report["trials"]) <= 6
    assert "at work.py:2: " in report["progress"]  # and not in the code that the package made


def test_a_variable_that_the_error_names_as_an_argument_is_tried_first(project):
    project.write("""
        import os
        size, _ = int(os.environ.get("BATCH_SIZE", 8)), os.environ.get("DATA_SPLIT")
        if size < 1: raise ValueError("batch_size should be positive")
    """)
    project.variables |= {"BATCH_SIZE": "0", "DATA_SPLIT": "train"}
    assert project.solve_and_undo()["trials"][1]["change"] == "without BATCH_SIZE"


def test_only_the_wrong_word_of_a_flag_string_goes(project):
    project.write("""
        import os
        flags = os.environ["TOOL_FLAGS"].split()
        assert "--fast" in flags, "too slow"
        if "--old=1" in flags: raise RuntimeError("refused")
    """)
    project.variables["TOOL_FLAGS"] = "--fast --old=1 --quiet"
    finding = first(project.solve_and_undo())
    assert finding["remedies"][0]["commands"] == ["export TOOL_FLAGS='--fast --quiet'"]


def test_a_script_that_exports_the_wrong_value_is_named_and_left_alone(project):
    project.write(FAILS_ON_MODE)
    script = project.write("set -e\nexport KERNEL_MODE=x\nenv/bin/python work.py\n", "train.sh")
    project.command = ["bash", "train.sh"]
    assert set_in(first(project.solve_and_undo())) == [f"{script}:2"]
    assert "KERNEL_MODE=x" in script.read_text()


def test_the_programs_own_setting_is_named_with_its_line(project):
    script = project.write(f'import os\nos.environ["KERNEL_MODE"] = "x"\n{FAILS_ON_MODE}')
    report = project.solve("--yes")
    assert (report["status"], report["outcome"], report["repair"]) == (1, "found", None)
    assert set_in(first(report)) == [f"{script}:2"]


def test_two_faults_are_mended_in_one_repair(project):
    project.write(f'{FAILS_ON_MODE}\nint(os.environ.get("WORKERS", 1))')
    project.variables |= {"KERNEL_MODE": "x", "WORKERS": "many"}
    report = project.solve_and_undo()
    assert [it["subject"] for it in report["findings"]] == ["KERNEL_MODE", "WORKERS"]


def test_a_secret_is_not_printed(project):
    project.write('import os, sys\nsys.exit("HUB_TOKEN" in os.environ)')
    project.variables["HUB_TOKEN"] = "correct-horse"
    ran = project.whycuda("solve", "--yes", "--", *project.command)
    assert "HUB_TOKEN holds a secret" in ran.stdout
    assert not list(project.env.site.glob("whycuda*"))
    assert "correct-horse" not in ran.stdout + ran.stderr


def test_an_address_is_no_secret(project):
    project.write('import os, sys\nsys.exit("BACKEND" in os.environ)')
    project.variables["BACKEND"] = "module://inline.backend"
    assert "module://inline.backend" in first(project.solve_and_undo())["summary"]


@needs_compiler
def test_a_compiled_program_gets_the_tested_step(project):
    source = '#include <stdlib.h>\nint main() { return getenv("APP_JIT") != 0; }'
    project.command = [str(build(project.folder / "app", source, program=True))]
    project.variables |= {"APP_JIT": "1"} | {f"OTHER_{n}": "1" for n in range(99)}
    report = project.solve("--yes")
    assert (report["status"], report["outcome"]) == (1, "found")
    assert first(report)["remedies"][0]["commands"] == ["unset APP_JIT"]
    assert len(report["trials"]) <= 6


def test_avoiding_the_gpu_is_only_a_workaround(project):
    project.write('import os\nif os.environ.get("DEVICE") == "cuda": raise RuntimeError("none")')
    project.variables["DEVICE"] = "cuda"
    report = project.solve("--yes")
    assert (report["status"], report["repair"]) == (1, None)
    assert "a workaround" in report["findings"][-1]["summary"]
    assert "environment variables" not in report["ruled_out"]


def test_a_python_that_cannot_start_is_left_to_the_shell(project):
    project.write("")
    project.variables["PYTHONHOME"] = str(project.home)
    solve = [sys.executable, "-E", "-m", "whycuda", "solve", "--yes", "--json"]
    report = json.loads(project.run([*solve, *project.command]).stdout)
    assert (report["outcome"], report["steps"]) == ("found", [])
    assert report["findings"][0]["remedies"][0]["commands"] == ["unset PYTHONHOME"]


def test_a_variable_that_python_reads_as_it_starts_is_tried_first(project):
    project.write("import warnings\nwarnings.warn('old')")
    project.variables |= {f"OTHER_{n}": "1" for n in range(99)} | {"PYTHONWARNINGS": "error"}
    assert project.solve()["trials"][1]["change"] == "without PYTHONWARNINGS"


def test_a_variable_that_is_needed_and_wrong_is_named(project):
    project.write("""
        import os
        if (name := os.environ["LINK"]) != "eth0": raise OSError(f"the driver cannot use {name}")
    """)
    project.variables["LINK"] = "eth99"
    finding = first(project.solve("--yes"))
    assert finding["summary"] == "the error points at LINK=eth99"
    assert finding["certainty"] == "possible"


def test_an_error_that_names_another_key_each_time_is_not_flaky(project):
    project.write("""
        import os, random
        if "STRICT" in os.environ: {}["".join(random.choices("abcdefgh", k=7))]
    """)
    project.variables["STRICT"] = "1"
    assert first(project.solve())["summary"] == "STRICT=1 makes the command fail"


def test_a_launchers_own_variables_do_not_hide_the_wrong_one(project):
    launcher = """
import os, subprocess, sys, uuid
given = {**os.environ, "RUN_ID": uuid.uuid4().hex, "LOCAL_RANK": "0"}
sys.exit(subprocess.call([sys.executable, *sys.argv[1:]], env=given))
"""
    project.install("launch", "1.0", {"launch.py": launcher})
    project.write("""
        import os
        os.environ["LOCAL_RANK"], os.environ["RUN_ID"]
        has_settings = "NET_FILE" in os.environ
        def connect():
            if has_settings: raise RuntimeError("invalid usage")
        connect()
    """)
    project.command[1:1] = ["-m", "launch"]
    project.variables["NET_FILE"] = "site.conf"
    report = project.solve()
    assert first(report)["subject"] == "NET_FILE"
    assert "other" not in [trial["verdict"] for trial in report["trials"]]


def test_a_variable_that_counts_before_python_starts_is_left_to_the_shell(project):
    project.write("import sys\nsys.exit(f'no device {sys.argv[1]}' if sys.argv[1:] else 0)")
    project.write("env/bin/python work.py $DEVICE_ID\n", "train.sh")
    project.command = ["bash", "train.sh"]
    project.variables["DEVICE_ID"] = "7"
    report = project.solve("--yes")
    assert (report["outcome"], report["steps"]) == ("found", [])
    assert first(report)["remedies"][0]["commands"] == ["unset DEVICE_ID"]
