"""Output on consoles and in files that are not UTF-8."""

import io
import json
import os
import subprocess
import sys

import pytest

from tests.portable import needs_windows
from whycuda.cli import main
from whycuda.cli.output import legible
from whycuda.report.text import wrapped

LOG = 'OSError: [WinError 126] The specified module could not be found. Error loading "{}"'
PATH = r"C:\Zoë 中文 д\torch\lib\cudnn64_9.dll"


def whycuda(code_page, *arguments):
    environ = {**os.environ, "PYTHONIOENCODING": code_page}
    command = [sys.executable, "-m", "whycuda", *arguments]
    done = subprocess.run(
        command, env=environ, input=LOG.format(PATH).encode(), capture_output=True
    )
    assert done.stderr == b""
    return done.stdout


def stream(code_page):
    return io.TextIOWrapper(io.BytesIO(), code_page)


@pytest.mark.parametrize(
    "code_page, name",
    [
        ("cp437", r"Zoë \u4e2d l·l"),
        ("cp850", r"Zoë \u4e2d l·l"),
        ("cp1252", r"Zoë \u4e2d l·l"),
        ("cp932", r"Zo\xeb 中 l\xb7l"),
    ],
)
def test_marks_become_plain_and_names_keep_what_the_code_page_has(code_page, name):
    text = "✗ a → b… · ✓ \x1b[0m· Zoë 中 l·l"
    assert legible(text, stream(code_page)) == f"x a -> b... - + \x1b[0m- {name}"
    assert legible(text, stream("utf-8")) == text


def test_a_redirected_report_is_plain_and_its_json_is_ascii():
    text = whycuda("cp437", "explain", "-").decode("cp437")
    assert "\nx " in text and r"Zoë \u4e2d" in text and "\x1b" not in text
    report = json.loads(whycuda("cp932", "explain", "-", "--json").decode("ascii"))
    assert PATH in " ".join(each["text"] for each in report["findings"][0]["evidence"])


def test_every_commands_help_fits_every_code_page():
    """click writes it, and would fail on a letter that the stream lacks."""
    context = main.make_context("whycuda", ["check"])
    commands = [main, *(main.get_command(context, name) for name in main.list_commands(context))]
    assert [each.name for each in commands if not each.get_help(context).isascii()] == []


@needs_windows
def test_a_legacy_console_gets_no_ticks(tmp_path):
    code = (
        "import pathlib, sys; from whycuda.cli.output import legible; "
        "shown = legible('\\u2713 Zo\\xeb', open('CONOUT$', 'w')); "
        "pathlib.Path(sys.argv[1]).write_text(shown, 'utf-8')"
    )

    def shown(**variables):
        terminals = ("WT_", "TERM", "CONEMU")
        environ = {key: value for key, value in os.environ.items() if not key.startswith(terminals)}
        subprocess.run(
            [sys.executable, "-c", code, tmp_path / "shown"],
            env={**environ, **variables},
            creationflags=subprocess.CREATE_NO_WINDOW,
            check=True,
        )
        return (tmp_path / "shown").read_text("utf-8")

    assert (shown(), shown(WT_SESSION="1")) == ("+ Zoë", "✓ Zoë")


def test_a_path_with_spaces_stays_on_one_line():
    path = r"C:\Program Files (x86)\NVIDIA GPU Computing Toolkit\CUDA\v13.0\bin"
    assert wrapped(f"add {path} to your PATH", 40, "") == ["add", path, "to your PATH"]


def test_a_short_command_in_a_sentence_is_not_split_over_two_lines():
    sentence = "only a description was read; `whycuda check` examines the files"
    assert wrapped(sentence, 40)[1].startswith("`whycuda check`")
