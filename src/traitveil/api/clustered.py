"""What the commands that can run on a cluster share."""

from dataclasses import replace
from typing import TYPE_CHECKING

from traitveil.data.dataset import Dataset
from traitveil.data.loading import Data, load
from traitveil.data.spread.reading import deal_out
from traitveil.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

_WHOLE_GRAPH = "The graph was held whole by one process; only footprints are kept on a cluster's workers."


def open_data(data: Data, client: "Client | None") -> Dataset:
    """The data set, with its footprints on the cluster if there is a client or if they were loaded with one."""
    data = data if isinstance(data, Dataset) else load(data, client=client, lean=True)
    if client is None and data.client is None:
        return data
    if None not in (client, data.client) and data.client is not client:
        raise InputError("the data was loaded with another client; load it again with this one")
    tables = dict(data.tables)
    if client is not None and data.client is None and "footprints" in tables:
        tables["footprints"] = deal_out(tables["footprints"], client)
    if "graph" in tables and _WHOLE_GRAPH not in tables["graph"].notes:
        tables["graph"] = tables["graph"].noting(_WHOLE_GRAPH)
    return data if tables == data.tables else replace(data, tables=tables)
