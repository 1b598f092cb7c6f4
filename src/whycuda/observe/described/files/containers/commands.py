"""Follows the commands of a Dockerfile's RUN, by reading them."""

import posixpath
import re
import shlex
from collections.abc import Mapping
from itertools import pairwise, takewhile

from whycuda.host.shell.python_words import is_python, main_of
from whycuda.host.shell.scripts import statements
from whycuda.host.shell.variables import UNKNOWN, Variables
from whycuda.observe.described.files.containers import installers
from whycuda.observe.described.files.containers.instructions import Instruction
from whycuda.observe.described.files.containers.stage import Stage
from whycuda.observe.described.files.containers.steps import BUILDS_FOR_CUDA, Step

NVIDIAS = re.compile(r"cuda|cudnn|nccl|libcu(?!rl|ps|nit)|libnv|nvidia|nvcc", re.I)
_BRINGS_NVCC = re.compile(r"nvcc|toolkit|cuda-(compiler|minimal-build|command)|^cuda[\d.=-]*$")
_AND = re.compile(r"""("[^"]*"|'[^']*')|&&""")
_PYTHON_SERIES = re.compile(r"python(3\.\d+)?")
_PIP = re.compile(r"pip[\d.]*")
_SYSTEM_INSTALLERS = ("apt", "apt-get", "apk", "dnf", "microdnf", "yum", "zypper")
_CONDAS = ("conda", "mamba", "micromamba")
_SHELLS = ("sh", "bash", "source", ".")
_TOOL_INSTALLERS = re.compile(r"astral\.sh|conda|miniforge|mamba|pixi\.sh|rustup|nodesource|activ")
_DEEPEST = 3


def follow_run(
    stage: Stage, instruction: Instruction, path: str, variables: Mapping[str, str]
) -> None:
    """Change the stage as a RUN instruction would."""
    folder, words = stage.folder, instruction.listed_words
    script = shlex.join(words) if words else instruction.text
    _follow_script(Step(stage, instruction, path, variables), script)
    stage.folder = folder


def _follow_script(outer: Step, script: str, depth: int = 0) -> None:
    variables, is_tested = Variables(outer.variables, unset=UNKNOWN), outer.is_conditional
    # After `&&` a command is as good as sure to run, since the build would otherwise fail.
    for statement in statements(_AND.sub(lambda it: it[1] or "\n", script)):
        variables.follow(statement)
        own = {name: variables.expand(word) for name, word in statement.assignments.items()}
        written = _without_redirections(statement.words)
        pairs = [(each, it) for it in written for each in _fields(it, variables)]
        is_tested |= bool(pairs) and pairs[0][0] in ("[", "[[", "test")
        step = outer._replace(
            variables=variables.values | own,
            is_conditional=is_tested or statement.is_conditional,
            written=dict(pairs),
        )
        _follow_command(step, [word for word, _ in pairs], depth)


def _without_redirections(words: tuple[str, ...]) -> list[str]:
    """Return the words that a program gets. An unquoted `demo>=2` gives only `demo`."""
    kept, is_target = [], False
    for word in words:
        found = None if re.search("[\"'$]", word) else re.search(r"(?:^\d|&)?[<>]", word)
        if not is_target and (start := word[: found.start()] if found else word):
            kept.append(start)
        is_target = bool(found) and word.endswith(("<", ">"))
    return kept


def _fields(word: str, variables: Variables) -> list[str]:
    value = variables.expand(word)
    return [value] if re.search("[\"']", word) else value.split()


def _follow_command(step: Step, words: list[str], depth: int) -> None:
    stage, words = step.stage, _unwrapped(words)
    if not words:
        return
    program, rest = posixpath.basename(words[0]), words[1:]
    if is_python(program) and (main := main_of(rest)).kind == "module":
        series = _PYTHON_SERIES.match(program)
        stage.use_python((series and series[1]) or stage.choices.python)
        program, rest = main.value, list(main.arguments)
    match "pip" if _PIP.fullmatch(program) else program, *rest:
        case ["cd", folder]:
            stage.folder = stage.path_of(folder)
        case ["pip", *arguments]:
            installers.follow_pip(step, arguments, "newest")
        case ["uv", "pip", *arguments]:
            installers.follow_pip(step, arguments, "first")
        case ["uv", "sync", *arguments] | ["poetry" | "pixi", "install" | "sync", *arguments]:
            installers.follow_sync(step, program, arguments)
        case ["venv" | "virtualenv", *arguments] | ["uv", "venv" | "python", *arguments]:
            _new_environment(stage, program, rest[:1] != ["python"], arguments)
        case [conda, *arguments] if conda in _CONDAS:
            installers.follow_conda(step, arguments)
        case [manager, *arguments] if manager in _SYSTEM_INSTALLERS:
            _system_packages(stage, arguments)
        case [shell, option, script, *_] if shell in _SHELLS and re.fullmatch(r"-\w*c", option):
            if depth < _DEEPEST:
                _follow_script(step, script, depth + 1)
        case ["nvcc", *_]:
            step.compiles("nvcc")
        case ["cmake", *arguments] if any(map(BUILDS_FOR_CUDA.search, arguments)):
            step.compiles("cmake")
        case [_, "setup.py", *_] if is_python(program) and step.asks_for_cuda:
            step.compiles("setup.py")
        case _:
            _other_command(step, program, words)


def _unwrapped(words: list[str]) -> list[str]:
    """Return the command that `sudo`, `env` or `conda run -n NAME` starts."""
    while words[:1] in (["sudo"], ["env"]):
        own = takewhile(lambda it: _is_for_wrapper(*it), pairwise(words))
        words = words[1 + len(list(own)) :]
    if words[1:2] != ["run"] or posixpath.basename(words[0]) not in (*_CONDAS, "poetry", "uv"):
        return words
    starts = (at for at, it in enumerate(words) if is_python(it) or _PIP.fullmatch(it))
    return words[next(starts, len(words)) :]


def _is_for_wrapper(before: str, word: str) -> bool:
    return word.startswith("-") or "=" in word or before in ("-u", "--user", "-g", "--group")


def _new_environment(stage: Stage, program: str, is_made: bool, arguments: list[str]) -> None:
    if program == "uv":
        named = (re.search(r"(?:^|python=?)(3\.\d+)", it) for it in arguments)
        stage.use_python(next((it[1] for it in named if it), stage.choices.python))
    if is_made and "--system-site-packages" not in arguments:
        stage.packages, stage.knows_packages = {}, True


def _system_packages(stage: Stage, arguments: list[str]) -> None:
    if not {"install", "add"} & set(arguments):
        return
    if nvidias := [it for it in arguments if NVIDIAS.search(it) or UNKNOWN in it]:
        stage.may_have_gained(nvcc=any(UNKNOWN in it or _BRINGS_NVCC.search(it) for it in nvidias))
    own = stage.distribution.python if stage.distribution else None
    pythons = {found[1] or own for found in map(_PYTHON_SERIES.match, arguments) if found}
    if pythons == {own} and not stage.choices.python:
        stage.use_python(own)


def _other_command(step: Step, program: str, words: list[str]) -> None:
    """Note a command that may install what its words do not tell."""
    is_script = program in _SHELLS or program.endswith((".sh", ".run"))
    if program not in ("echo", "rm") and any(map(NVIDIAS.search, words)):
        step.stage.may_have_gained(nvcc=True)
    elif is_script and not _TOOL_INSTALLERS.search(step.instruction.text.lower()):
        step.stage.pass_over(f"the script at {step.place(words[0])}", "whycuda runs nothing")
        step.stage.may_have_gained(nvcc=True)
    elif re.search("conda|miniforge|pyenv", " ".join(words), re.I):
        step.stage.use_python(None)
