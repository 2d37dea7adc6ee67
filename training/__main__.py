"""The command that rebuilds what gpdenoise ships."""

from pathlib import Path

import click

from training.catalogue import BUILDERS, Ingredients, rebuild

_DATA = click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
_FOLDER = click.Path(file_okay=False, path_type=Path)
_SEED = click.option("--seed", default=0, show_default=True)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("kind", type=click.Choice(["informed", "blind"]))
@_DATA
@click.argument("folder", type=_FOLDER)
@click.option("--minutes", default=120.0, show_default=True)
@click.option("--processes", default=1, show_default=True, help="That simulate.")
@_SEED
def networks(
    kind: str, data: Path, folder: Path, minutes: float, processes: int, seed: int
) -> None:
    """Train networks on the photos under DATA, going on from any in FOLDER, and save them there.

    Blind networks are then written into the package.
    """
    from training import loop, network
    from training.blind import export, train

    folder.mkdir(parents=True, exist_ok=True)
    course = train.COURSE if kind == "blind" else network.COURSE
    for line in loop.train(course, data, folder, minutes, processes, seed):
        click.echo(line)
    if kind == "blind":
        export.export(data, folder)


@main.command()
@_DATA
@click.argument("names", nargs=-1, type=click.Choice(list(BUILDERS)))
@click.option("--networks", "folder", type=_FOLDER, help="Newly trained, in place of the old.")
@_SEED
def models(data: Path, names: tuple[str, ...], folder: Path | None, seed: int) -> None:
    """Fit the built-in models, or those named, on the photos under DATA, in place of the old."""
    for name in BUILDERS:
        if name in names or not names:
            click.echo(f"Fitting {name}")
            rebuild(name, Ingredients(data, folder, seed))


if __name__ == "__main__":
    main()
