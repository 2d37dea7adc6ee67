"""The command that rebuilds what gpdenoise ships."""

from pathlib import Path

import click

_DATA = click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
_SEED = click.option("--seed", default=0, show_default=True)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@_DATA
@click.argument("checkpoint", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--steps", default=48_000, show_default=True)
@_SEED
def network(data: Path, checkpoint: Path, steps: int, seed: int) -> None:
    """Train the network on the photos under DATA. Run it again to resume from CHECKPOINT."""
    from gpdenoise.training.network import train

    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    for line in train(data, checkpoint, steps, seed):
        click.echo(line)


if __name__ == "__main__":
    main()
