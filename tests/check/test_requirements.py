"""Packages of other versions than a framework asks for."""

import pytest

from tests.environments import causes


def require(env, line):
    with (env.site / "torch-2.5.1.dist-info/METADATA").open("a") as file:
        file.write(f"Requires-Dist: {line}\n")


@pytest.mark.parametrize(
    ("line", "name", "version", "install"),
    [
        ("typing_extensions (>=4.10.0)", "typing-extensions", "4.5.0", "typing-extensions>=4.10.0"),
        ("typing_extensions (>=4.10.0)", "typing-extensions", "4.10", None),
        ("sympy==1.13.1", "sympy", "1.14.0", None),
        ("sympy==1.13.1", "sympy", "1.13.0", None),
        ("fsspec[http]<2024,>=2023.1", "fsspec", "2025.1", None),
        ("fsspec[http]<2024,>=2023.1", "fsspec", "2022.1", "fsspec<2024,>=2023.1"),
        ("optree>=0.13; extra == 'optree'", "optree", "0.9", None),
        ("setuptools>=70; python_version >= '3.99'", "setuptools", "60", None),
        ("numpy <2.1,>=1.22", "numpy", "2.1.0", "numpy<2.1,>=1.22"),
        ("numpy<2.1.2", "numpy", "2.1.0", None),
        ("numpy<=2.1", "numpy", "2.1.0", None),
        ("numpy<2", "numpy", "2.0.2", "numpy<2"),
        ("triton (==3.1.0) ; platform_system == 'Linux'", "triton", "3.3.1", "triton==3.1.0"),
        ("triton (==3.1.0) ; platform_system == 'Linux'", "triton", "3.1.2", None),
    ],
)
def test_only_a_breach_that_tends_to_matter_is_a_warning(env, line, name, version, install):
    require(env, line)
    env.record(name, version)
    found = [
        (it.severity, it.subject, it.remedies[0].repair.install) for it in env.check().findings
    ]
    assert found == ([("warning", name, (install,))] if install else [])


def test_what_conda_installed_has_other_bounds(env):
    require(env, "sympy>=1.13")
    env.record("sympy", "1.0")
    env.write("torch-2.5.1.dist-info/INSTALLER", "conda\n")
    assert env.check().findings == ()


def test_a_failed_import_proves_the_breach_even_on_a_supposed_gpu(env):
    require(env, "new-names>=2")
    env.record("new-names", "1.0")
    env.write("new_names.py")
    env.write("torch/__init__.py", "from new_names import newest")
    (finding,) = env.check(depth="deep", named=("torch",), only_named=True).errors
    assert (finding.subject, finding.certainty) == ("new-names", "proven")


def test_numba_refuses_a_later_numpy(bare):
    core = bare.write("numba/_core.so")
    bare.write("numba/__init__.py")
    bare.record("numba", "0.60.0", [core], ["numpy <2.1,>=1.22"])
    bare.record("numpy", "2.2.6")
    assert causes(bare.check(named=("numba",)))[0] == "package-mismatch"
