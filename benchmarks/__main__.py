import argparse
import os
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.timing import Bench

# By name: a function, and the options that it takes. Each is imported when its turn comes, since a child's peak memory
# is never reported below its parent's.
SETS = {
    "grid": ("grid.running.run", "seed", "case"),
    "codon": ("codon.run", "count", "genomes", "scaling"),
    "reading": ("reading.run", "genbank"),
    "kingdom": ("kingdom.run", "template", "kingdom"),
    "scale": ("scale.run", "scaling"),
    "per-genome": ("scale.per_genome", "species", "hmm"),
    "rrna": ("rrna.run",),
    "rrna-genes": ("rrna_genes.run", "assemblies"),
    "flux": ("flux.run", "species", "scaling"),
    "domain-search": ("domain_search.run", "proteomes", "hmm"),
    "grammar": ("grammar.run",),
    "phylo": ("phylo.run", "peers_python"),
    "flux-fit": ("flux_fit.run", "states", "states_tree"),
    "homology": ("homology.run", "species", "genera", "ancestors"),
    "core-trees": ("core_trees.run",),
}

parser = argparse.ArgumentParser(prog="make bench ARGS=", description="Time regnum beside each installed peer.")
parser.add_argument("--only", choices=SETS, help="run one set of benchmarks")
parser.add_argument("--seed", type=int, default=1, help="of the grid's inputs (default: 1)")
parser.add_argument("--case", action="append", default=[], help="one kind of the grid's inputs (default: all)")
parser.add_argument("--genbank", help="a folder of gzipped GenBank files for the readers (default: simulated)")
parser.add_argument("--genomes", help="a folder of CDS FASTA files to make the inputs from (default: simulated)")
parser.add_argument(
    "--template", action="append", default=[], help="a genome for the metric benchmark (default: simulated)"
)
parser.add_argument("--kingdom", type=int, default=10_000, help="genomes in the report at scale (default: 10,000)")
parser.add_argument("--assemblies", help="a folder of bacterial FASTA files to find rRNA in (default: simulated)")
parser.add_argument("--species", help="a folder of a few genomes of one species, for gene flux (default: simulated)")
parser.add_argument("--genera", help="the same of several genera (default: simulated)")
parser.add_argument("--ancestors", help="a CDS file to simulate large clades from (default: random genes)")
parser.add_argument("--states", help="a table of states, with --states-tree, to time the fits on (default: simulated)")
parser.add_argument("--states-tree", help="its tree")
parser.add_argument("--proteomes", help="a folder of protein FASTA files to search, with --hmm (default: simulated)")
parser.add_argument("--hmm", help="the HMMs to search them with")
parser.add_argument("--peers-python", default=sys.executable, help="an interpreter with piqtree and scikit-bio")
parser.add_argument("--count", type=int, default=500, help="genomes in the comparison (default: 500)")
parser.add_argument(
    "--repeats", type=int, default=3, help="runs of each short command; the median is shown (default: 3)"
)
parser.add_argument(
    "--no-scaling", dest="scaling", action="store_false", help="leave out the long runs, which need 15 GB of disk"
)
parser.add_argument("--keep", help="a folder in which to keep the inputs for the next time")
arguments = parser.parse_args()

print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
with tempfile.TemporaryDirectory(prefix="regnum-bench-") as temporary:
    scratch = Path(arguments.keep or temporary).absolute()
    scratch.mkdir(exist_ok=True)
    bench = Bench(scratch, arguments.repeats)
    bench.clear()
    for name in [arguments.only] if arguments.only else SETS:
        (module, _, function), options = SETS[name][0].rpartition("."), SETS[name][1:]
        getattr(import_module(f"benchmarks.{module}"), function)(bench, *(getattr(arguments, each) for each in options))
    bench.clear()
