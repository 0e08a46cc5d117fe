import csv
import io

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regnum.storage.results.delimited import delimited

CONNECTION = duckdb.connect()


def text_of(relation, separator):
    return b"".join(delimited(relation, separator)).decode()


@pytest.mark.parametrize("separator", [",", "\t"])
@given(cells=st.lists(st.none() | st.text('a\u83cc," \t\r\n\\').map("x".__add__), max_size=6))
def test_another_reader_gets_the_same_cells(separator, cells):
    table = pa.table({'a,"b\t': pa.array(cells, pa.string()), "n": pa.array(range(len(cells)), pa.int64())})
    text = text_of(CONNECTION.from_arrow(table), separator)
    rows = [table.column_names, *([cell or "", str(n)] for n, cell in enumerate(cells))]
    assert list(csv.reader(io.StringIO(text, newline=""), delimiter=separator)) == rows


def test_only_csv_guards_formulas_and_never_numbers():
    relation = CONNECTION.sql("""SELECT '=1,2' AS "@a", '-1.5' AS b, -2 AS c, NULL AS d, ' +x' AS e, ['-x'] AS f""")
    assert text_of(relation, ",") == """'@a,b,c,d,e,f\n"'=1,2",-1.5,-2,,' +x,[-x]\n"""
    assert text_of(relation, "\t") == "@a\tb\tc\td\te\tf\n=1,2\t-1.5\t-2\t\t +x\t[-x]\n"


def test_rows_beyond_one_batch_keep_their_order():
    assert text_of(CONNECTION.sql("FROM range(40000)"), ",").split() == ["range", *map(str, range(40000))]
