"""A wrong number is refused in words."""

import pytest
from click.testing import CliRunner

from whycuda.cli import main


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("check --pid abc", "--pid takes a whole number from 1 up, not 'abc'"),
        ("fleet --fanout 999", "--fanout takes a whole number from 1 to 256, not '999'"),
        ("solve --budget 5m true", "--budget takes a number above 0"),
        ("solve --timeout nan true", "--timeout takes a number above 0"),
    ],
)
def test_the_option_says_what_it_takes(line, said):
    done = CliRunner().invoke(main, line.split())
    assert done.exit_code == 2
    assert said in done.output
