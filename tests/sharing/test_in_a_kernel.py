"""The API in a real IPython kernel, as a notebook's cells call it."""

import json
import sys
from pathlib import Path

import msgspec
import pytest

import whycuda
from tests.beds import bed, run
from tests.environments import nvjitlink

pytestmark = pytest.mark.browser

NOTEBOOK = """
import json, sys
from jupyter_client.manager import run_kernel
shown = []
def keep(message):
    if message["msg_type"] == "execute_result":
        shown.append(message["content"]["data"])
with run_kernel(kernel_name="python3", startup_timeout=120) as kernel:
    for cell in sys.argv[1:]:
        reply = kernel.execute_interactive(cell, output_hook=keep, timeout=120)["content"]
        assert reply["status"] == "ok", reply
print(json.dumps(shown))
"""


def _install_jupyter(folder):
    uv = (sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", sys.executable)
    run(*uv, "--target", folder, "ipykernel")


def test_a_cell_shows_what_its_own_kernel_has_loaded(env):
    jupyter = bed("jupyter", _install_jupyter, sys.version)
    ours = [Path(module.__file__).parent.parent for module in (whycuda, msgspec)]
    env.write("notebook.pth", "".join(f"{folder}\n" for folder in (jupyter, *ours)))
    old = nvjitlink(env.root / "old", 2)
    check = "import whycuda\nwhycuda.check(gpu='8.0', driver='550.54')"
    cells = (check, f"import ctypes\nkept = ctypes.CDLL({str(old)!r})", check)
    printed = run(env.python, "-c", NOTEBOOK, *cells, env=env.variables, cwd=env.home)
    before, after = json.loads(printed)
    assert "✓ PyTorch" in before["text/plain"] and "library-shadowed" not in before["text/html"]
    assert "whycuda fix --pid" in after["text/plain"] and "library-shadowed" in after["text/html"]
