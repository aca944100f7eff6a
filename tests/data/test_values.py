import polars as pl
import pytest

from traitveil import InputError
from traitveil.data.values import one_spelling, parse_numbers


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (["1", " 2.5 ", "1e3", "−4", None], [1, 2.5, 1000, -4, None]),
        (["1,234.5", "12,000"], [1234.5, 12000]),
        (["1.234,5", "12.000", "0,125"], [1234.5, 12000, 0.125]),
        (["1\u00a0234,5", "\uff11\uff12"], [1234.5, 12]),
        (["NaN", "inf", "about 3", "1,2,3"], [None] * 4),
    ],
)
def test_numbers_as_typed(typed, meant):
    assert parse_numbers(pl.Series(typed)).to_list() == meant


def test_mixed_decimal_marks_are_refused():
    with pytest.raises(InputError, match=r"'1\.5' and '2,5'"):
        parse_numbers(pl.Series(["1.5", "2,5"]))


def test_each_class_takes_its_most_common_spelling():
    typed = pl.Series(["male.", "Male", " Male ", "n/a", "", "1.0", "1", "007", "Zoe\u0308", "Zoë", "None"])
    assert one_spelling(typed).to_list() == ["Male"] * 3 + [None, None, "1", "1", "007", "Zoë", "Zoë", "None"]
