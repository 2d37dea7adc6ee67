"""The command that rebuilds what gpdenoise ships."""

from pathlib import Path

import click

from training.catalogue import BUILDERS, Ingredients, rebuild

_DATA = click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
_SEED = click.option("--seed", default=0, show_default=True)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("kind", type=click.Choice(["informed", "blind"]))
@_DATA
@click.argument("checkpoint", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--minutes", default=120.0, show_default=True)
@click.option("--processes", default=1, show_default=True, help="That simulate.")
@_SEED
def network(
    kind: str, data: Path, checkpoint: Path, minutes: float, processes: int, seed: int
) -> None:
    """Train a network on the photos under DATA, going on from CHECKPOINT if that exists.

    A blind network is then written into the package.
    """
    from training import loop
    from training import network as informed
    from training.blind import export, train

    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    course = train.COURSE if kind == "blind" else informed.COURSE
    for line in loop.train(course, data, checkpoint, minutes, processes, seed):
        click.echo(line)
    if kind == "blind":
        export.export(checkpoint)


@main.command()
@_DATA
@click.argument("names", nargs=-1, type=click.Choice(list(BUILDERS)))
@click.option(
    "--network",
    "checkpoint",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A newly trained network, in place of the one that `balanced` holds.",
)
@_SEED
def models(data: Path, names: tuple[str, ...], checkpoint: Path | None, seed: int) -> None:
    """Fit the built-in models, or those named, on the photos under DATA, in place of the old."""
    for name in BUILDERS:
        if name in names or not names:
            click.echo(f"Fitting {name}")
            rebuild(name, Ingredients(data, checkpoint, seed))


if __name__ == "__main__":
    main()
