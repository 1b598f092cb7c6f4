"""The command line that scores a kept comparison again."""

from pathlib import Path

import click

from lab.rivals.scoring import summarise


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-v", "--verbose", is_flag=True, help="Show the line that earned each mark.")
def main(folder: Path, verbose: bool) -> None:
    """Scores the outputs that either lab's --rivals kept in FOLDER."""
    click.echo(summarise(folder, (path.name for path in folder.iterdir()), verbose))


if __name__ == "__main__":
    main(prog_name="python -m lab.rivals")
