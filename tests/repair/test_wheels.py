"""Real pip and uv, with an index of small wheels."""

import os
import shutil
import subprocess

import pytest

from tests.libraries import build, needs_compiler
from tests.repair.environments import make_wheel
from tests.repair.trees import contents, twin_of, write
from whycuda.loaders.view import FileView
from whycuda.model.observed.libraries import LibraryFile
from whycuda.model.observed.target import Package
from whycuda.model.repairs import InstallPrivately, ReplacePackages
from whycuda.model.systems import System
from whycuda.model.what_if import WhatIf
from whycuda.observe.installed.records import Distribution
from whycuda.repair.disk.changes import StepError
from whycuda.repair.engine.transaction import open_transaction
from whycuda.repair.history.undo import undo
from whycuda.repair.packages import installers
from whycuda.repair.packages.downloads import Downloads
from whycuda.repair.packages.replacing import paths_of
from whycuda.repair.preparing import prepare
from whycuda.repair.steps import refuse_if_unchangeable

pytestmark = pytest.mark.skipif(not installers.find_tool("uv"), reason="needs uv")

FRAMEWORK = System(id="pytorch", title="PyTorch", package="torch")


def carry_out(env, repair, **facts):
    snapshot = env.snapshot(**{"installer": "uv", **facts})
    refuse_if_unchangeable(snapshot, repair)
    with open_transaction(str(env.root), "fix") as transaction, transaction.scratch() as scratch:
        prepared = prepare(snapshot, [repair], None, Downloads(snapshot, WhatIf(), scratch, print))
        transaction.apply("packages", prepared.changes)
    return prepared


def module(wheelhouse, name, version, **options):
    files = {f"{name}/__init__.py": f"version = '{version}'\nmain = lambda: print(version)"}
    return make_wheel(wheelhouse, name, version, files, **options)


def installed(env):
    return sorted(path.stem for path in env.site.glob("*.dist-info"))


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_a_replacement_works_and_is_undone_with_no_index(env, wheelhouse, monkeypatch, installer):
    if installer == "pip":  # the environment has none, so the standard library's is run
        pytest.importorskip("ensurepip")
        monkeypatch.setenv("UV_CONFIG_FILE", "settings that only uv would miss")
        monkeypatch.setenv("PIP_TARGET", str(wheelhouse / "target"))
    env.install(make_wheel(wheelhouse, "lib", "1", {"lib/__init__.py": "", "lib/old/x.py": ""}))
    module(wheelhouse, "lib", "2", scripts="tool = lib:main")
    env.output("import compileall, lib; compileall.compile_dir(lib.__path__[0], quiet=1)")
    twin, before = twin_of(env.root), contents(env.root)
    carry_out(env, ReplacePackages(install=("lib==2",)), installer=installer)
    assert installed(env) == ["lib-2"]
    assert not (env.site / "lib/old").exists()
    assert subprocess.check_output([env.root / "bin/tool"], text=True) == "2\n"
    shutil.rmtree(wheelhouse)
    undo(None, print)
    assert contents(env.root) == contents(twin) == before


@pytest.mark.parametrize(
    "file, run",
    [
        ("home/.local/bin/uv", "home/.local/bin/uv"),
        ("usr/share/python-wheels/pip-23.whl", "usr/share/python-wheels/pip-23.whl/pip"),
        (*["usr/lib/python3/dist-packages/pip/__pip-runner__.py"] * 2,),
    ],
)
def test_an_installer_is_found_with_no_pip_and_no_uv_on_path(env, tmp_path, monkeypatch, file, run):
    monkeypatch.setattr(installers, "find_tool", lambda name: None)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    target = env.snapshot(installer="uv", base_prefix=str(tmp_path / "usr")).target
    with pytest.raises(StepError, match="has no pip, and uv is not on PATH"):
        installers.install_command(target)
    write(tmp_path / file, "", 0o755)
    assert str(tmp_path / run) in installers.install_command(target)


def test_pip_gets_uvs_index_only_when_it_stands_in_for_uv(env, wheelhouse, monkeypatch):
    monkeypatch.setenv("UV_DEFAULT_INDEX", "https://mirror.example/simple")
    monkeypatch.setenv("UV_FIND_LINKS", "/less/than/pips/own")
    settings = installers.pip_settings(env.snapshot(installer="uv").target)
    assert settings["PIP_INDEX_URL"] == "https://mirror.example/simple"
    assert "PIP_FIND_LINKS" not in settings
    assert "PIP_INDEX_URL" not in installers.pip_settings(env.snapshot(installer="pip").target)


def test_pip_does_not_stand_in_where_it_would_use_another_index(env, wheelhouse, monkeypatch):
    pytest.importorskip("ensurepip")
    monkeypatch.setattr(installers, "find_user_tool", lambda name: None)
    monkeypatch.delenv("UV_CONFIG_FILE")
    target = env.snapshot(installer="uv").target
    with pytest.raises(StepError, match=r"index in .*uv\.toml"):
        installers.install_command(target)
    (env.root.parent / "uv.toml").write_text("compile-bytecode = true\n")
    assert "install" in installers.install_command(target)


def test_uv_takes_no_index_from_a_working_folder_that_is_not_the_targets(
    env, wheelhouse, tmp_path, monkeypatch
):
    """The fixture's `uv.toml` lies beside the environment, as its project's would."""
    checkout = tmp_path / "checkout"
    write(checkout / "uv.toml", f"no-index = true\nfind-links = [{str(checkout)!r}]\n")
    module(checkout, "lib", "666")
    module(wheelhouse, "lib", "2")
    monkeypatch.delenv("UV_CONFIG_FILE")
    monkeypatch.chdir(checkout)
    carry_out(env, ReplacePackages(install=("lib",)))
    assert installed(env) == ["lib-2"]


def test_the_installer_can_uninstall_what_was_moved_in(env, wheelhouse):
    before = contents(env.root)
    module(wheelhouse, "lib", "2", scripts="tool = lib:main")
    carry_out(env, ReplacePackages(install=("lib",)))
    uninstall = [installers.find_tool("uv"), "pip", "uninstall", "--python", env.python, "lib"]
    subprocess.run(uninstall, check=True)
    assert contents(env.root, backups=False).keys() - {".lock"} == before.keys()


def test_a_failed_download_removes_nothing(env, wheelhouse):
    env.install(module(wheelhouse, "lib", "1"))
    write(wheelhouse / "other-1-py3-none-any.whl", "cut short")
    before = contents(env.root)
    for requirement in ("lib==3", "other"):
        with pytest.raises(StepError, match="the installer failed"):
            carry_out(env, ReplacePackages(install=(requirement,), remove=("lib",)))
        assert contents(env.root) == before


def test_an_override_that_defeats_the_repair_is_named(env, wheelhouse, tmp_path, monkeypatch):
    env.install(module(wheelhouse, "lib", "1"))
    module(wheelhouse, "lib", "2")
    monkeypatch.setenv("UV_OVERRIDE", str(write(tmp_path / "overrides.txt", "lib==1")))
    with pytest.raises(StepError, match="settings put lib 1 in place of lib==2"):
        carry_out(env, ReplacePackages(install=("lib==2",)))


def test_a_list_of_files_is_read_with_any_line_ends_and_named_if_damaged(tmp_path):
    record = write(tmp_path / "a-1.dist-info/RECORD", "a.py,,\rb.py,,\r\n")
    folder = str(record.parent)
    assert [*Distribution(FileView(), folder).files] == [f"{tmp_path}/{n}.py" for n in "ab"]
    record.write_text('"' + "a.py,,\n" * 20_000)
    with pytest.raises(StepError, match=r"a-1\.dist-info is damaged"):
        paths_of(Distribution(FileView(), folder))


def test_a_reinstall_replaces_only_what_differs_even_if_the_cache_is_damaged_too(env, wheelhouse):
    make_wheel(wheelhouse, "lib", "1", {"lib/good.so": "good", "lib/bad.so": "whole"})
    install = [installers.find_tool("uv"), "pip", "install", "--python", env.python, "lib"]
    subprocess.run(install, check=True)
    assert (env.site / "lib/bad.so").stat().st_nlink == 2
    (env.site / "lib/bad.so").write_text("who")
    prepared = carry_out(env, ReplacePackages(install=("lib==1",)))
    assert (env.site / "lib/bad.so").read_text() == "whole"
    assert not any(change.path.endswith("good.so") for change in prepared.changes)


def test_removing_a_rival_keeps_the_files_that_it_shares(env, wheelhouse):
    env.install(
        make_wheel(wheelhouse, "third", "1", {"n/__init__.py": ""}),
        make_wheel(wheelhouse, "gpu", "1", {"n/lib.so": "gpu"}),
        make_wheel(wheelhouse, "cpu", "1", {"n/__init__.py": "", "n/lib.so": "cpu", "n/c/x": ""}),
    )
    carry_out(env, ReplacePackages(install=("gpu==1",), remove=("CPU",)))
    assert installed(env) == ["gpu-1", "third-1"]
    assert sorted(path.name for path in (env.site / "n").iterdir()) == ["__init__.py", "lib.so"]
    assert (env.site / "n/lib.so").read_text() == "gpu"


def test_a_record_cannot_remove_files_outside_the_environment(env, wheelhouse, tmp_path):
    env.install(module(wheelhouse, "lib", "1"))
    thesis = write(tmp_path / "thesis.tex", "years of work")
    write(env.site / "lib-1.dist-info/RECORD", f"{thesis},,\n../../../../thesis.tex,,\n")
    carry_out(env, ReplacePackages(remove=("lib",)))
    assert thesis.exists()
    assert installed(env) == []


def test_only_unmet_dependencies_come_along(env, wheelhouse):
    needs = ["fine", "old>=2", "kit[blas]", "never; python_version < '3'", "never; extra == 'x'"]
    module(wheelhouse, "torch", "2", requires=needs)
    module(wheelhouse, "kit", "1", requires=["blas; extra == 'blas'"])
    for name, version in [("fine", "2"), ("old", "2"), ("old", "3"), ("blas", "1")]:
        module(wheelhouse, name, version)
    env.install(*(module(wheelhouse, name, "1") for name in ("torch", "fine", "old")))
    env.install(module(wheelhouse, "bystander", "1", requires=["old<3"]))
    repair = ReplacePackages(install=("torch==2",), with_dependencies=True)
    carry_out(env, repair, systems=(FRAMEWORK,))
    assert installed(env) == ["blas-1", "bystander-1", "fine-1", "kit-1", "old-2", "torch-2"]


def test_leftover_metadata_of_another_release_meets_no_requirement(env, wheelhouse):
    env.install(module(wheelhouse, "lib", "1"))
    env.install(make_wheel(wheelhouse, "lib", "2", {"lib/__init__.py": "unpacked = 'over it'"}))
    module(wheelhouse, "app", "1", requires=["lib<2"])
    assert installed(env) == ["lib-1", "lib-2"]
    carry_out(env, ReplacePackages(install=("app",), with_dependencies=True))
    assert installed(env) == ["app-1", "lib-1"]


def test_a_companion_never_brings_another_framework(env, wheelhouse):
    env.install(module(wheelhouse, "torch", "1"))
    module(wheelhouse, "torch", "2")
    module(wheelhouse, "vision", "2", requires=["torch==2"])
    repair = ReplacePackages(install=("vision",), with_dependencies=True)
    with pytest.raises(StepError, match="needs torch==2, and would replace the framework"):
        carry_out(env, repair, systems=(FRAMEWORK,))


@pytest.mark.parametrize("remove", [(), ("jaxlib",)])
def test_a_framework_may_bring_its_own_parts_even_one_that_is_removed(env, wheelhouse, remove):
    env.install(module(wheelhouse, "jax", "1"), module(wheelhouse, "jaxlib", "1"))
    module(wheelhouse, "jax", "2", requires=["jaxlib==2"])
    module(wheelhouse, "jaxlib", "2")
    jax = System(id="jax", title="JAX", package="jaxlib", modules=("jax", "jaxlib"))
    carry_out(env, ReplacePackages(("jax==2",), remove, with_dependencies=True), systems=(jax,))
    assert installed(env) == ["jax-2", "jaxlib-2"]


def test_another_package_is_not_broken_to_mend_one(env, wheelhouse):
    env.install(module(wheelhouse, "numpy", "2"))
    env.install(module(wheelhouse, "scipy", "1", requires=["numpy>=2"]))
    module(wheelhouse, "numpy", "1")
    with pytest.raises(StepError, match="scipy 1 asks for numpy>=2, which numpy 1 would break"):
        carry_out(env, ReplacePackages(install=("numpy<2",)))


@pytest.mark.parametrize(
    "facts, reason",
    [
        ({"externally_managed": True}, "managed by the system"),
        ({"writable": False}, "read-only"),
        ({"packages": (Package(name="lib", version="1", location="/user/site"),)}, "may share"),
    ],
)
def test_what_is_not_ours_is_refused(env, facts, reason):
    with pytest.raises(StepError, match=reason):
        carry_out(env, ReplacePackages(remove=("lib",)), **facts)


@needs_compiler
@pytest.mark.parametrize("blas_is_installed", [True, False])
def test_a_private_copy_is_pinned_whole_with_what_it_needs(
    env, wheelhouse, tmp_path, blas_is_installed
):
    lt = build(tmp_path / "b/libcublasLt.so.12")
    blas = build(tmp_path / "b/libcublas.so.12", needs=[lt])
    ops = build(tmp_path / "b/libcudnn_ops_infer.so.8", needs=[blas])
    cnn = build(tmp_path / "b/libcudnn_cnn_infer.so.8", needs=[ops])
    front = build(tmp_path / "b/libcudnn.so.8")

    def wheel(name, version, *libraries):
        files = {f"nvidia/{name}/lib/{path.name}": path for path in libraries}
        return make_wheel(wheelhouse, f"nvidia-{name}-cu12", version, files)

    wheel("cudnn", "8.9", front, cnn, ops)
    env.install(wheel("cudnn", "9.1", build(tmp_path / "b/libcudnn.so.9")))
    blas_wheel = wheel("cublas", "12.4", blas, lt)
    if blas_is_installed:
        env.install(blas_wheel)
    own = [str(path) for path in env.site.glob("nvidia/cublas/lib/*")]
    write(env.site / "ct2.py", "import ctypes; ctypes.CDLL('libcudnn_cnn_infer.so.8')")
    before = contents(env.root)
    assert "cannot open shared object" in env.run("import ct2").stderr
    carry_out(
        env,
        InstallPrivately(("ct2",), ("nvidia-cudnn-cu12==8.*",)),
        libraries=[LibraryFile(path=path, real_path=path) for path in own],
    )
    env.output("import ct2")
    assert before.items() <= contents(env.root).items()
    assert len(list((env.site / "whycuda-private").iterdir())) == 1 + (not blas_is_installed)
    undo(None, print)
    assert contents(env.root) == before


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_leaves_no_cache_in_a_users_home(env, wheelhouse, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    os.chown(home, 12345, 12345)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("UV_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    module(wheelhouse, "lib", "2")
    carry_out(env, ReplacePackages(install=("lib==2",)))
    assert (installed(env), contents(home)) == (["lib-2"], {})
