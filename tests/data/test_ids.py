import polars as pl
from hypothesis import example, given
from hypothesis import strategies as st

from traitveil.data.ids import Vocabulary, code_ids

NUMBERS = st.integers(0, 1200).map(str)


@given(st.lists(NUMBERS) | st.lists(NUMBERS | st.sampled_from(["007", "+7", "-0", "-7", " 7", "7.0", "é", "9" * 12])))
@example(["7", "007"])
@example(["0", "-0"])
def test_coded_ids_are_the_ids(ids):
    distinct, codes = code_ids(pl.Series(ids, dtype=pl.String))
    assert (distinct.to_list(), distinct.gather(codes).to_list()) == (sorted(set(ids)), ids)


def test_positions_do_not_depend_on_the_order_of_rows():
    people = Vocabulary(pl.Series(["7", "10"]), pl.Series(["007", "7"]))
    assert people.ids.to_list() == ["007", "10", "7"]
    assert people.positions([7, "007", "8"]).tolist() == [2, 0, -1]
    assert people.positions(code_ids(pl.Series(["8", "7", "8"]))).tolist() == [-1, 2, -1]
