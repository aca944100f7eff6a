import numpy as np
import polars as pl
import scipy.sparse as sp

from traitveil.data.sparse import values_at


def test_positions_may_come_from_a_column_in_several_chunks():
    chunked = pl.concat([pl.Series([0], dtype=pl.Int32), pl.Series([1], dtype=pl.Int32)], rechunk=False).to_numpy()
    assert values_at(sp.csr_array(np.array([[1, 2], [3, 4]])), np.array([1, 0]), chunked).tolist() == [3, 2]
