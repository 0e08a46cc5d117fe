import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from regnum.kernels.text.records import split_records
from regnum.kernels.text.spans import Spans

# Long enough to reach both the vector loops and the scalar tails.
texts = st.lists(st.lists(st.sampled_from(["a", "B", "[", "{", " ", "\t", "é", "x" * 40]), max_size=12).map("".join))


@given(texts, st.text("abAB[{ ", min_size=1, max_size=3))
def test_searches_match_those_of_str(strings, pattern):
    spans = Spans.of(strings)
    cuts = [string.lower().find(pattern.lower()) for string in strings]
    pairs = list(zip(strings, cuts, strict=True))
    assert spans.contains(pattern).tolist() == [cut >= 0 for cut in cuts]
    assert spans.equals(pattern).tolist() == [string.lower() == pattern.lower() for string in strings]
    assert spans.before(pattern).to_list() == [s[:cut] if cut >= 0 else s for s, cut in pairs]
    assert spans.after(pattern).to_list() == [s[cut + len(pattern) :] if cut >= 0 else "" for s, cut in pairs]


@given(texts)
def test_words_and_repeats_match_those_of_str(strings):
    spans = Spans.of(strings)
    assert spans.to_list() == strings
    assert spans.first_word().to_list() == [re.split("[ \t]", string)[0] for string in strings]
    assert spans.first_equal().tolist() == [strings.index(string) for string in strings]
    assert Spans.concatenate([spans[np.arange(len(spans))[::-1]], spans]).to_list() == strings[::-1] + strings


@given(
    st.lists(
        st.lists(st.sampled_from([";", " ", "ID=", "id=", "Parent=", "part=", "x" * 50, "="]), max_size=14).map("".join)
    )
)
def test_fields_match_a_regular_expression(strings):
    for key, values in Spans.of(strings).fields(("part", "ID", "Parent"), ";", "=").items():
        matches = (re.search(f"(?:^|;) *{key}=(.*)", string, re.IGNORECASE) for string in strings)
        assert values.to_list() == [match[1] if match else "" for match in matches]


@given(texts)
def test_splitting_and_stripping_match_those_of_str(strings):
    pieces, rows = Spans.of(strings).split(" ")
    assert list(zip(rows.tolist(), pieces.to_list(), strict=True)) == [
        (n, p) for n, s in enumerate(strings) for p in s.split(" ")
    ]
    assert Spans.of(strings).strip().to_list() == [string.strip() for string in strings]
    assert Spans.of(strings).without("a ").to_list() == [re.sub("[a ]", "", string) for string in strings]


def naive_records(text):
    before, records = [], []
    for line in (line.lstrip(" \t") for line in re.split("[\r\n]", text)):
        if line.startswith(">"):
            records.append((line[1:].lstrip(" \t"), []))
        elif not line.startswith(";"):
            (records[-1][1] if records else before).extend(line.split())
    return [header for header, _ in records], ["".join(parts) for _, parts in records], "".join(before)


@given(
    st.lists(
        st.sampled_from(
            [
                ">",
                ";",
                "\n",
                "\r\n",
                "\r",
                " ",
                "\t",
                "g1",
                "ACGT" * 15,
                "a" * 64,
                "A" * 60 + "\n",
                ("C" * 80 + "\n") * 3,
                ">" * 80,
            ]
        ),
        max_size=40,
    )
)
def test_records_match_a_line_by_line_reading(pieces):
    text = "".join(pieces)
    headers, sequences, before = split_records(np.frombuffer(text.encode(), np.uint8))
    assert (headers.to_list(), sequences.to_list(), before.tobytes().decode()) == naive_records(text)


def test_more_records_than_were_first_given_room():
    headers, sequences, _ = split_records(np.frombuffer(b">a\nC\n" * 5000, np.uint8))
    assert (headers.to_list(), sequences.to_list()) == (["a"] * 5000, ["C"] * 5000)
