"""What the grid times. Each command is a line of shell, run in its input's folder, with the size in $N."""

import shlex
from dataclasses import dataclass

from benchmarks.reading import PYRODIGAL


@dataclass(frozen=True)
class Row:
    label: str
    command: str
    needs_results: bool = False  # `out` starts as a copy of what the first row left there
    peer: str = ""  # the label of the row that this is the peer of


@dataclass(frozen=True)
class Case:
    kind: str  # a function of grid.inputs
    what: str  # that the sizes count
    sizes: tuple[int, int, int]
    rows: tuple[Row, ...]


def command(label: str, arguments: str = "", *, needs_results: bool = False) -> Row:
    return Row(f"`{label}`", f"regnum {label} {arguments}", needs_results)


def python(label: str, code: str, *, needs_results: bool = False) -> Row:
    script = f"import os, regnum.pipeline as r; N = int(os.environ['N']); {code}"
    return Row(f"`{label}`", f"python -c {shlex.quote(script)}", needs_results)


def analysis(label: str, arguments: str, call: str) -> tuple[Row, ...]:
    """On one worker and on two, and from Python, which chooses."""
    return (
        *(command(f"{label} --workers {workers}", f"{arguments} -o out") for workers in (1, 2)),
        python(f"{call.partition('(')[0]}()", f"r.{call}"),
    )


def on_results(label: str, arguments: str, function: str, code: str) -> tuple[Row, Row]:
    return command(label, arguments, needs_results=True), python(function, code, needs_results=True)


def in_memory(function: str) -> Row:
    genes = "[''.join(each.split('\\n')[1:]) for each in open('in/g0.ffn').read().split('>')[1:]]"
    return python(f"{function}()", f"r.{function}({genes})")


_CODONW = "for f in in/*; do codonw $f out.1 out.2 -nomenu -silent -nowarn -machine -all_indices || exit; done"
_CALLING = "codon --no-report --no-find-trna --workers 1"
_ML = "rrna --methods ml --bootstrap 0 --no-report"
_IQTREE = "iqtree2 -s out/alignments/a.coded.fa -m out/models/a.paml+G4 -st AA -fast -nt 1 -keep-ident -redo -pre out/i"
_SEARCH = "--pfam library.hmm --words family"
_STUDY = {"samples": "in/samples.tsv", "pfam": "in/domains.hmm", "clans": "in/clans.tsv", "by": "genus"}
_STUDY_FLAGS = " ".join(f"--{name} {value}" for name, value in _STUDY.items())
_QUERY = "SELECT genome_id, avg(nc) FROM codon_genes GROUP BY ALL"
_OPENED = "r.open_results('out')"
_MIRROR = "--base-url $MIRROR --rate 10000 -o out"
_MIRROR_OPTIONS = "'out', base_url=os.environ['MIRROR'], rate=10000"

CASES = (
    Case(
        "bacteria",
        "bacteria as CDS FASTA",
        (1, 60, 600),
        (
            *analysis("codon", "in", "codon('in', 'out')"),
            command("codon --no-report", "in -o out"),
            Row("codonW", _CODONW, peer="`codon --no-report`"),
        ),
    ),
    Case(
        "small_genomes",
        "genomes of 300 genes, gzip, with lineages, a trait and a tree",
        (5, 400, 4000),
        (
            *analysis("codon", "--samples samples.tsv", "codon((), 'out', samples='samples.tsv')"),
            Row("`codon` again", "regnum codon --samples samples.tsv -o out", needs_results=True),
            command("inspect", "in"),
            python("inspect()", "r.inspect('in')"),
            *on_results("compare", "out --tree tree.nwk", "compare()", "r.compare('out', tree='tree.nwk')"),
            *on_results("status", "out", "status()", f"{_OPENED}.status()"),
            *on_results("query", f"out '{_QUERY}'", "query()", f"{_OPENED}.query('{_QUERY}')"),
            *on_results("export", "out codon_genes", "export()", f"{_OPENED}.export('out/x', 'codon_genes')"),
            python("table()", f"{_OPENED}.table('codon_genes')", needs_results=True),
            python("lazy()", f"{_OPENED}.lazy('codon_genes').nc.mean().compute()", needs_results=True),
            *on_results("remove", "out g1", "remove()", "r.remove('out', 'g1')"),
        ),
    ),
    Case(
        "genes",
        "genes of one genome",
        (100, 20_000, 200_000),
        (
            command("codon", "in -o out"),
            python("read_genome()", "r.read_genome('in').codon_counts"),
            *map(in_memory, ("count_codons", "rscu", "codon_metrics", "codon_distance")),
        ),
    ),
    Case(
        "chromosomes",
        "Mb of one eukaryote as GFF3 and FASTA",
        (2, 150, 1500),
        (
            command("codon --no-report", "in -o out"),
            Row("gffread", "gffread -g in/*.fa -x out.fa in/*.gff3 && rm in/*.fai", peer="`codon --no-report`"),
            command("run", "in -o out"),
        ),
    ),
    Case(
        "drafts",
        "drafts of 150 contigs as GFF3",
        (3, 12, 120),
        (
            *analysis("flux", "in", "flux('in', 'out')"),
            *on_results("export-states", "out -o out/x.tsv", "export_states()", "r.export_states('out', 'out/x.tsv')"),
        ),
    ),
    Case(
        "bare_drafts",
        "bare drafts of 300 contigs",
        (1, 3, 30),
        (
            command(_CALLING, "in -o out"),
            Row("pyrodigal", f"python -c {shlex.quote(PYRODIGAL)} in/*", peer=f"`{_CALLING}`"),
        ),
    ),
    Case(
        "states",
        "genomes in a table of 6,000 families",
        (5, 100, 1000),
        (command("flux --table", "in/states.tsv --tree in/tree.nwk -o out"),),
    ),
    Case(
        "alignment",
        "rows of an rRNA alignment",
        (8, 30, 300),
        (
            *analysis("rrna", "--alignment in/a.sto", "rrna((), 'out', alignment='in/a.sto')"),
            command(_ML, "--alignment in/a.sto --model SSU_bacteria -o out"),
            Row("IQ-TREE `-fast`", _IQTREE, needs_results=True, peer=f"`{_ML}`"),
            command("recode", "in/a.sto -o out.fa --overwrite"),
            python("recode()", "r.recode('in/a.sto', 'out.fa', overwrite=True)"),
        ),
    ),
    Case(
        "annotations",
        "proteomes as hmmsearch's tables",
        (4, 60, 600),
        (
            *analysis(
                "grammar",
                "--samples in/samples.tsv --clans in/clans.tsv",
                "grammar((), 'out', samples='in/samples.tsv', clans='in/clans.tsv')",
            ),
            python(
                "array()", f"found = {_OPENED}; [found.array(name)[:] for name in found.arrays]", needs_results=True
            ),
        ),
    ),
    Case(
        "proteins",
        "proteins against 500 HMMs",
        (50, 2500, 25_000),
        (
            command("grammar --no-report --workers 1", f"in {_SEARCH} -o out"),
            Row(
                "hmmsearch",
                "hmmsearch --cpu 0 --cut_ga --noali library.hmm in/*",
                peer="`grammar --no-report --workers 1`",
            ),
        ),
    ),
    Case(
        "study",
        "annotated genomes of the demo's kind",
        (6, 12, 120),
        (
            *analysis("run", _STUDY_FLAGS, f"run((), 'out', **{_STUDY})"),
            Row("`run` again", f"regnum run {_STUDY_FLAGS} -o out", needs_results=True),
            Row("`report`", "rm -r out/figures; regnum report out", needs_results=True),
            python("write_report()", "os.system('rm -r out/figures'); r.write_report('out')", needs_results=True),
        ),
    ),
    Case(
        "nothing",
        "simulated sequences of each level; a tenth as many replicates of rRNA",
        (20, 100, 1000),
        (
            command("score-metrics", "--scenario aa_length --scenario gc -n $N -o out"),
            python("score_metrics()", "r.score_metrics('out', scenario=['aa_length', 'gc'], sequences=N)"),
            command("simulate", "-n $N"),
            python("simulate()", "list(r.simulate(sequences=N))"),
            command("rrna-study", "--replicates $((N / 10)) -o out"),
            python("rrna_study()", "r.rrna_study('out', replicates=N // 10)"),
        ),
    ),
    Case(
        "values",
        "values of another program's metric",
        (100, 42_000, 420_000),
        (
            command("score-metrics --values", "in/values.tsv"),
            python("score_values()", "r.score_values('in/values.tsv')"),
        ),
    ),
    Case(
        "mirror",
        "MB from a mirror on loopback",
        (1, 30, 300),
        (
            command("download genomes", f"--from-file accessions.txt --taxdump . --cache out.cache {_MIRROR}"),
            python(
                "download_genomes()",
                f"r.download_genomes({_MIRROR_OPTIONS}, from_file='accessions.txt', taxdump='.', cache='out.cache')",
            ),
            command("download pfam", _MIRROR),
            python("download_pfam()", f"r.download_pfam({_MIRROR_OPTIONS})"),
            command("download taxonomy", _MIRROR),
            python("download_taxonomy()", f"r.download_taxonomy({_MIRROR_OPTIONS})"),
        ),
    ),
)
