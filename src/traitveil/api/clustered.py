"""What the commands that can run on a cluster share."""

from dataclasses import replace
from typing import TYPE_CHECKING

from traitveil.data.dataset import Dataset
from traitveil.data.loading import Data, load
from traitveil.data.spread.reading import deal_out
from traitveil.errors import InputError

if TYPE_CHECKING:
    from distributed import Client


def open_data(data: Data, client: "Client | None", signal: str | None) -> Dataset:
    """The data set, with its footprints on the cluster if there is a client or if they were loaded with one."""
    data = data if isinstance(data, Dataset) else load(data, client=client)
    if client is None and data.client is None:
        return data
    if "graph" in data.signal_tables(signal or "both"):
        raise InputError(
            "a graph cannot be split over a cluster, as each edge is in two people's rows; "
            "run on one machine, or leave the graph out with --signal footprints"
        )
    if client is None or data.client is client:
        return data
    if data.client is not None:
        raise InputError("the data was loaded with another client; load it again with this one")
    return replace(data, tables={**data.tables, "footprints": deal_out(data.table("footprints"), client)})
