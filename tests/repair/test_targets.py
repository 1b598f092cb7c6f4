"""Each command keeps to its target."""

import json
import os
import re
import shutil

import pytest
from click.testing import CliRunner

from tests.repair.environments import Environment
from tests.repair.trees import contents, write
from whycuda.cli import main
from whycuda.features.fix.fixing import carry_out
from whycuda.model.request import Request
from whycuda.model.what_if import WhatIf
from whycuda.repair.disk.changes import WriteFile
from whycuda.repair.engine.storage.catalogue import Scope
from whycuda.repair.engine.transaction import open_transaction
from whycuda.repair.history.listing import interrupted_repairs, past_repairs
from whycuda.repair.history.undo import undo
from whycuda.report.repairs import undo_hint


def repair(env, name="pin", **options):
    with open_transaction(str(env.root), "fix", **options) as transaction:
        transaction.apply("a step", [WriteFile(str(env.site / name), b"")])
    return transaction.id


def interrupt(repair_id, top):
    """Leaves it as a kill before its last write would."""
    for header in top.rglob(f"{repair_id}.applied.json"):
        header.rename(header.with_name(f"{repair_id}.applying.json"))


def whycuda(*words, own_python=None, **variables):
    variables = {name: str(value) for name, value in variables.items()}
    return CliRunner().invoke(main, list(map(str, words)), env=variables, obj=own_python)


def run_fix(env):
    told = []
    carry_out(
        Request(python=str(env.root), depth="static"),
        WhatIf("8.0", "580"),
        bool,
        told.append,
    )
    return "\n".join(told)


def pinned(*envs):
    return [(env.site / "pin").exists() for env in envs]


@pytest.fixture
def a(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Environment(tmp_path / "a")


@pytest.fixture
def b(tmp_path):
    return Environment(tmp_path / "b")


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
def test_a_bare_undo_means_the_active_environment(a, b, variable):
    _, last = repair(a), repair(b)
    assert whycuda("undo", **{variable: a.root}).exit_code == 0
    again = whycuda("undo", **{variable: a.root})
    assert again.exit_code == 2 and f"`whycuda undo {last}`" in again.output
    assert pinned(a, b) == [False, True]


def test_of_two_active_environments_the_one_first_on_path_counts(a, b):
    repair(a), repair(b)
    path = f"{a.root}/bin:{b.root}/bin"
    whycuda("undo", CONDA_PREFIX=a.root, VIRTUAL_ENV=b.root, PATH=path)
    assert pinned(a, b) == [False, True]


def test_with_none_active_it_means_the_last_repair(a, b):
    repair(a), repair(b)
    assert whycuda("undo").exit_code == 0
    assert pinned(a, b) == [True, False]


def test_the_python_that_runs_whycuda_counts_once_it_was_repaired(a, b):
    repair(a), repair(b)
    assert [whycuda("undo", own_python=str(a.python)).exit_code for _ in "12"] == [0, 2]
    assert pinned(a, b) == [False, True]


def test_an_active_environment_that_has_moved_is_not_taken_for_another(a, b, tmp_path):
    repair(a), repair(b)
    moved = a.root.rename(tmp_path / "moved")
    stale = whycuda("undo", VIRTUAL_ENV=a.root)
    assert stale.exit_code == 2 and "name its new place" in stale.output
    assert whycuda("undo", "--python", moved / "bin/python").exit_code == 0
    assert list(moved.rglob("pin")) == [] and pinned(b) == [True]


def test_with_no_state_a_bare_undo_finds_the_users_own_python(a, tmp_path):
    repair(a)
    shutil.rmtree(tmp_path / "state")
    assert whycuda("undo", PATH=a.root / "bin").exit_code == 0
    assert pinned(a) == [False]


def test_a_python_that_cannot_start_is_still_a_target(a):
    repair(a)
    a.python.unlink()
    a.python.symlink_to("gone")
    assert whycuda("undo", "--python", a.python).exit_code == 0


def test_the_hint_takes_back_its_own_repair_whatever_is_active_or_later(a, b):
    hint = undo_hint(repair(a))
    repair(a, "later"), repair(b)
    words = re.search("`whycuda (.*)`", hint)[1].split()
    assert whycuda(*words, "--python", b.root).exit_code == 2
    assert whycuda(*words, VIRTUAL_ENV=b.root).exit_code == 0
    assert pinned(a, b) == [False, True] and (a.site / "later").exists()


def test_a_dry_run_changes_nothing(a, b, tmp_path):
    repair_id = repair(a)
    interrupt(repair(b), tmp_path)
    before = contents(tmp_path)
    for env in (b, a):
        planned = whycuda("undo", "--dry-run", "--python", env.root)
        assert (planned.exit_code, contents(tmp_path)) == (0, before)
    assert f"Would take back repair {repair_id}" in planned.output
    assert re.search(r"- \S+/pin\n\nNothing was changed", planned.output)


def test_history_and_pruning_keep_to_their_target(a, b):
    ids = [repair(a), repair(b)]

    def listed(*words, **variables):
        repairs = json.loads(whycuda("history", "--json", *words, **variables).output)["repairs"]
        return [each["id"] for each in repairs]

    assert listed() == listed("--all", VIRTUAL_ENV=a.root) == ids
    assert listed("--python", a.root) == listed(VIRTUAL_ENV=a.root) == ids[:1]
    assert "also lists 1 made elsewhere" in whycuda("history", VIRTUAL_ENV=a.root).output
    assert listed("--prune", VIRTUAL_ENV=a.root) == ids[:1]
    shutil.rmtree(b.root)
    assert listed("--prune", "--python", b.root) == ids[1:]
    assert listed() == []


def test_only_the_targets_interrupted_repair_is_noted_or_rolled_back(a, b, tmp_path):
    repair(a, "earlier")
    for env in (a, b):
        interrupt(repair(env), tmp_path)
    (noted,) = interrupted_repairs(a.snapshot().target)
    assert noted.what == str(a.root)
    assert f"rolled back the interrupted repair {past_repairs()[1].id}" in run_fix(a)
    whycuda("swap", "cudnn", "--yes", "--with", tmp_path, "--python", a.root)
    assert whycuda("undo", "--python", a.root).exit_code == 0
    assert pinned(a, b) == [False, True]
    whycuda("swap", "cudnn", "--yes", "--with", tmp_path, "--python", b.root)
    assert pinned(b) == [False]


def test_programs_that_share_a_folder_are_different_targets(a):
    one, two = (write(a.root / name, "") for name in ("one", "two"))
    repair(a, "for-one", target=Scope(str(a.root), one.name))
    repair(a, "for-two", target=Scope(str(a.root), two.name))
    assert [whycuda("undo", "--program", one).exit_code for _ in "12"] == [0, 2]
    assert os.listdir(a.site) == ["for-two"]


def test_a_swap_outside_the_environment_belongs_to_the_environment(a, b):
    repair(b, target=Scope(str(a.root)))
    assert whycuda("undo", VIRTUAL_ENV=a.root).exit_code == 0
    assert pinned(b) == [False]


@pytest.mark.parametrize("phase", ["applying", "applied"])
@pytest.mark.parametrize("spoilt", ["step", "both headers, and no store"])
def test_a_damaged_journal_is_reported_and_stops_only_its_own_repair(a, tmp_path, spoilt, phase):
    damaged = repair(a, "first")
    if phase == "applying":
        interrupt(damaged, tmp_path)
    if spoilt == "step":
        write(a.root / ".whycuda" / damaged / "step-1.json", "{")
    else:
        shutil.rmtree(a.root / ".whycuda")
        write(tmp_path / f"state/whycuda/repairs/{damaged}.{phase}.json", "{")
    told = run_fix(a) + str(interrupted_repairs(a.snapshot().target))
    assert told.count("cannot be read") == (2 if phase == "applying" else 0)
    later = repair(a)
    assert [past.state for past in past_repairs()] == ["damaged", "applied"]
    assert "cannot be read" in whycuda("history", "--python", a.root).output
    assert undo(None, print).id == later
    own = whycuda("undo", damaged)
    assert own.exit_code == 2 and "cannot be read" in own.output
    assert whycuda("history", "--prune", damaged).exit_code == 0
    assert [past.id for past in past_repairs()] == [later]
    assert not (a.root / ".whycuda").exists()


def test_the_commands_check_and_fix_keep_to_their_target(a, b, tmp_path):
    interrupt(repair(b), tmp_path)
    supposed = ("--gpu", "8.0", "--driver", "580.95")
    assert "interrupted" not in whycuda("check", "--static", "--python", a.root).output
    assert "interrupted" not in whycuda("fix", "--yes", "--python", a.root, *supposed).output
    assert "interrupted" in whycuda("check", "--static", "--python", b.root).output
    assert pinned(b) == [True]
