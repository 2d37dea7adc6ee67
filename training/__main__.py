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
@_DATA
@click.argument("checkpoint", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--steps", default=40_000, show_default=True)
@_SEED
def network(data: Path, checkpoint: Path, steps: int, seed: int) -> None:
    """Train the network on the photos under DATA. Run it again to resume from CHECKPOINT."""
    from training.network import train

    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    for line in train(data, checkpoint, steps, seed):
        click.echo(line)


@main.command()
@_DATA
@_SEED
def meter(data: Path, seed: int) -> None:
    """Train the noise meter on the photos under DATA, in place of the old."""
    from training.meter import train

    click.echo(train(data, seed))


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
