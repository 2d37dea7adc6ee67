"""Run functions on a Dask cluster whose workers see the same files. Lost work is done again."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import click

from gpdenoise import io
from gpdenoise.io.streams import ahead

_CONNECT_SECONDS = 10


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client

    def map_in_order(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """The results, with only enough under way to keep the workers busy."""
        depth = 2 * max(1, sum(self._client.nthreads().values()))
        return ahead(self._submitter(function), items, depth)

    def map_as_done(
        self, function: Callable[[Any], Any], items: Iterable[Any]
    ) -> Iterator[tuple[int, Any]]:
        """Each item's index with its future, as that finishes."""
        from distributed import as_completed

        submit = self._submitter(function)
        pending = {submit(item): index for index, item in enumerate(items)}
        return (
            (pending.pop(future), future)
            for future in as_completed(list(pending), self._client.loop)
        )

    def _submitter(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        # Sent once, as a task's result: scattered data would be lost with the worker that held it.
        shared = self._client.submit(lambda: function, pure=False)
        return lambda item: self._client.submit(partial(_call, item), shared, pure=False)


def _call(item: Any, function: Callable[[Any], Any]) -> Any:
    return function(item)


@contextmanager
def connected(address: str | None) -> Iterator[Cluster | None]:
    if address is None:
        yield None
        return
    try:
        io.require("distributed")
        from distributed import Client

        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise click.BadParameter(str(error), param_hint="'--scheduler'") from error
    with client:
        yield Cluster(client)
