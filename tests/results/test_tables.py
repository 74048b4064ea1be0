import math

import pandas as pd
import pytest

from latticebench.results.tables import cells, excerpts


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([2.26185, 2.269185314, 3.0], ["2.26185", "2.269185", "3"]),
        ([1 / 3, math.pi, math.nan], ["0.3333", "3.142", "-"]),
        ([1 / 3, 1 / 3 + 1e-6], ["0.3333333", "0.3333343"]),
    ],
)
def test_chosen_numbers_and_close_ones_get_more_digits_whatever_their_name(values, shown):
    assert cells(pd.DataFrame({"anything": values}), "anything") == shown


def test_a_headline_chooses_tables_and_columns_and_skips_those_that_are_absent():
    tables = {"a": pd.DataFrame({"x": [1], "y": [2.0], "y_err": [0.3]}), "b": pd.DataFrame({"z": [1]})}
    assert excerpts(tables, {"a": ["y", "absent"], "c": ["z"]}) == [("a", ["y"], [("2.0(3)",)], 1)]
    assert [table.header for table in excerpts(tables, {})] == [["x", "y"], ["z"]]
