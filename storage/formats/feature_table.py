"""The feature table that GenBank and EMBL files share."""

from dataclasses import dataclass

import numpy as np

from regnum.kernels.arrays import ByteBuffer, Ints, Mask
from regnum.kernels.text.spans import Spans
from regnum.storage.formats.annotation import Columns, Parts, names_an_organelle

_KEY_COLUMN = 5
_QUOTE, _SLASH, _BLANK = b'"/ '


@dataclass(frozen=True)
class Features(Columns):
    """The features that matter, with the qualifiers that do."""

    record: Ints
    key: Spans
    location: Spans
    locus_tag: Spans
    gene: Spans
    gene_id: Spans
    protein_id: Spans
    product: Spans
    codon_start: Spans
    transl_table: Spans
    transl_except: Spans
    anticodon: Spans
    is_pseudo: Mask
    is_organelle: Mask


def parse_features(text: ByteBuffer, records: Ints, record_starts: Ints) -> Features:
    """`text` is the tables of these records, each starting at its place. EMBL's FT marks are blanked in it."""
    lines, _ = Spans.whole(text).split("\n")
    lines = lines[lines.lengths > _KEY_COLUMN]
    text[lines.starts] = text[lines.starts + 1] = _BLANK
    opens_feature = lines.byte_at(_KEY_COLUMN) > _BLANK
    lines = lines.strip()
    opens_item = opens_feature | _opens_qualifier(lines, opens_feature)

    # An item is a feature's key and location, or one qualifier, with the lines that it wraps onto.
    starts = lines.starts[opens_item]
    items = Spans(text, starts, np.append(starts, len(text))[1:]).strip()
    is_head = opens_feature[opens_item]
    owner = np.cumsum(is_head) - 1
    key, location = items[is_head].split_word()
    is_wanted = np.append(key.equals("CDS", "gene", "source", "tRNA", "rRNA"), False)

    is_qualifier = ~is_head & is_wanted[owner]
    qualifiers, owner = items[is_qualifier].skip(1), owner[is_qualifier]
    names = qualifiers.before("=")

    def first(rows: Mask) -> Spans:
        row_of = np.full(len(key), -1)
        row_of[owner[rows][::-1]] = np.flatnonzero(rows)[::-1]
        return qualifiers.at(row_of)

    def value(name: str) -> Spans:
        return first(names.equals(name)).after("=").strip('" \r\n')

    def has(*wanted: str) -> Mask:
        return first(names.equals(*wanted)).is_filled

    product, is_exception = value("product"), names.equals("transl_except")
    exceptions: dict[int, list[str]] = {}
    for feature, exception in zip(owner[is_exception].tolist(), qualifiers[is_exception].to_list(), strict=True):
        exceptions.setdefault(feature, []).append(exception)
    features = Features(
        record=records[np.searchsorted(record_starts, key.starts, "right") - 1],
        key=key,
        location=location,
        locus_tag=value("locus_tag"),
        gene=value("gene"),
        gene_id=first(qualifiers.only(names.equals("db_xref")).contains("GeneID:")).after(":").strip('"'),
        protein_id=value("protein_id"),
        product=product.edit(product.contains("\n"), lambda wrapped: " ".join(wrapped.split())),
        codon_start=value("codon_start"),
        transl_table=value("transl_table"),
        transl_except=value("transl_except").put(has("transl_except"), map(",".join, exceptions.values())),
        anticodon=value("anticodon").without(" \r\n"),
        is_pseudo=has("pseudo", "pseudogene"),
        is_organelle=names_an_organelle(value("organelle")) | has("mitochondrion", "chloroplast"),
    )
    return Features.concatenate([features[is_wanted[:-1]]])


def _opens_qualifier(lines: Spans, opens_feature: Mask) -> Mask:
    """A line inside a quoted value may itself begin with ``/pseudo``."""
    has_slash: Mask = lines.byte_at(0) == _SLASH
    value = lines.only(has_slash).after("=")
    opens_quote = value.byte_at(0) == _QUOTE
    closes = opens_feature | ((lines.byte_at(-1) == _QUOTE) & ~(opens_quote & (value.lengths == 1)))
    rows = np.arange(1, len(lines) + 1)
    is_left_open = np.maximum.accumulate(rows * opens_quote) > np.maximum.accumulate(rows * closes)
    has_slash[1:] &= ~is_left_open[:-1]
    return has_slash


def place_parts(texts: Spans, features: Ints, is_reverse: Mask, sequence: Ints) -> Parts:
    """Parts from texts such as ``<1..90``, ``17`` or ``AB01.1:5..9``. Any other form cannot be placed."""
    span = texts.after(":").otherwise(texts)
    start = span.before("..").strip("<>").numbers()
    end = span.after("..").otherwise(span).strip("<>").numbers()
    return Parts(features, np.where((start > 0) & (end > 0), sequence, -1), start - 1, end, is_reverse)
