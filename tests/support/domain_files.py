"""Domain hits, written in every format that regnum reads."""

import gzip
import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Hit:
    protein: str
    family: str
    start: int
    end: int
    score: float = 50.0
    evalue: float = 1e-12
    type: str = "Domain"
    length: int = 5000
    gene: str = ""
    terms: tuple[str, ...] = ()


def hits_of(architectures):
    """From {protein: families, N to C}: domains of 50 residues that do not overlap."""
    return [
        Hit(protein, family, 60 * place + 3, 60 * place + 52, length=60 * len(families))
        for protein, families in architectures.items()
        for place, family in enumerate(families)
    ]


def random_hits(seed, n_proteins=30, n_families=12):
    """They may overlap. Scores and E-values rank them alike, and survive the rounding of every format."""
    rng, hits = np.random.default_rng(seed), []
    for protein in range(n_proteins):
        terms = tuple(f"GO:{number:07d}" for number in rng.choice(9, rng.integers(3), replace=False))
        for _ in range(rng.integers(1, 5)):
            family, start, strength = (int(rng.integers(1, top)) for top in (n_families + 1, 900, 200))
            kind = ("Family", "Domain", "Motif", "Repeat", "Coiled-coil", "Disordered")[family % 6]
            match = start, start + int(rng.integers(20, 99)), 25.5 + strength, float(f"2.5e-{5 + strength}")
            hits.append(Hit(f"sp|P{protein}|a,b", f"PF{family:05d}", *match, kind, 1000 + protein, terms=terms))
    return hits


def domtblout(hits, program="hmmsearch", options="--cut_ga", trailer=True):
    lines = [
        f"#{'':70}--- full sequence --- -------------- this domain -------------   hmm coord   ali coord   env coord",
        "# target name        accession   tlen query name           accession   qlen   E-value  score  bias   #  of  "
        "c-Evalue  i-Evalue  score  bias  from    to  from    to  from    to  acc description of target",
        "#------------------- ---------- ----- -------------------- ---------- -----",
    ]
    for hit in hits:
        protein = f"{hit.protein:<20} {'-':<10} {hit.length:5}"
        family = f"{'n' + hit.family:<20} {hit.family + '.7':<10} {40:5}"
        lines.append(
            f"{f'{protein} {family}' if program == 'hmmsearch' else f'{family} {protein}'} {1e-300:9.2g} {999.9:6.1f} "
            f"  0.1   1   1 {hit.evalue / 100:9.2g} {hit.evalue:9.2g} {hit.score:6.1f}   0.0     2    39 "
            f'{hit.start:5} {hit.end:5} {max(hit.start - 2, 1):5} {hit.end + 1:5} 0.95 a "made-up" protein # 5\' end'
        )
    if trailer:
        lines += [
            "#",
            f"# Program:         {program}",
            f"# Option settings: {program} {options} lib.hmm x.faa",
            "# [ok]",
        ]
    return _text(lines)


def _pfam_cells(hit):
    envelope = max(hit.start - 2, 1), hit.end + 1
    return [hit.protein, hit.start, hit.end, *envelope, hit.family, f"n{hit.family}", hit.type, 2, 39, 40, hit.score]


_PFAM_HEADER = (
    "<seq id> <alignment start> <alignment end> <envelope start> <envelope end> <hmm acc> <hmm name> <type> "
    "<hmm start> <hmm end> <hmm length> <bit score> <E-value>"
)


def pfam_scan(hits):
    rows = [[*_pfam_cells(hit), hit.evalue, 1, "No_clan"] for hit in hits]
    for row in rows:
        row[5] += ".7"
    lines = [" ".join(f"{cell!s:<8}" for cell in row) for row in rows]
    return _text(["# pfam_scan.pl,  run at noon", "#", f"# {_PFAM_HEADER} <significance> <clan>", "", *lines])


def pfam_proteome(hits, release="33.1"):
    header = [f"#Pfam-A regions from Pfam version {release} for ncbi taxid 1 'x'", f"#{_PFAM_HEADER} <clan>"]
    return _text(header + [_tabbed(*_pfam_cells(hit), hit.evalue, "No_clan") for hit in hits])


def interproscan(hits):
    """Each hit comes with a row of another analysis, which bears its GO terms."""
    lines = []
    for hit in hits:
        protein = hit.protein, hashlib.md5(hit.protein.encode()).hexdigest(), hit.length
        match = "Pfam", hit.family, 'A "made-up" domain, #1', hit.start, hit.end, f"{hit.evalue:.1E}"
        terms = "|".join(f"{term}(InterPro)" for term in hit.terms) or "-"
        lines.append(_tabbed(*protein, *match, "T", "01-02-2024"))
        lines.append(_tabbed(*protein, "Coils", "Coil", "", 1, 9, "-", "T", "01-02-2024", "IPR000001", "x", terms, "-"))
    return _text(lines)


def table(hits):
    rows = [_tabbed(h.protein, h.gene, h.family, h.start, h.end, h.score, h.evalue, h.type) for h in hits]
    return _text([_tabbed("protein", "gene", "pfam", "start", "end", "score", "evalue", "type"), *rows])


def _tabbed(*cells):
    return "\t".join(map(str, cells))


def _text(lines):
    return "".join(f"{line}\n" for line in lines)


# By format: the usual ending of its file, and its writer.
FORMATS = {
    "hmmsearch": (".hmmsearch.domtblout", domtblout),
    "hmmscan": (".hmmscan.domtblout", lambda hits: domtblout(hits, "hmmscan")),
    "pfam_scan": (".pfam_scan.txt", pfam_scan),
    "pfam_proteome": (".pfam33.tsv", pfam_proteome),
    "interproscan": (".interproscan.tsv", interproscan),
    "table": (".table.tsv", table),
}


def write_hits(folder, genome, hits, format="hmmsearch", compressed=False):
    ending, writer = FORMATS[format]
    path, content = Path(folder, genome + ending + ".gz" * compressed), writer(hits).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(content, 1) if compressed else content)
    return path


def write_clans(path, clans):
    """From {family: clan, or "" for none}, as Pfam-A.clans.tsv."""
    rows = [
        _tabbed(family, clan, clan and f"n{clan}", f"n{family}", f"About {family}") for family, clan in clans.items()
    ]
    Path(path).write_text(_text(rows))
    return path


def write_pfam2go(path, terms):
    """From {family: GO ids}."""
    rows = [
        f"Pfam:{family} n{family} > GO:name of {term[3:]} ; {term}" for family, own in terms.items() for term in own
    ]
    Path(path).write_text(_text(["!version date: 2024/02/01", "!", *rows]))
    return path
