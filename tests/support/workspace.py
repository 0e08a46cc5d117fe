"""Tiny simulated inputs under the names that the docs use, with finished results, and a server to download from."""

import gzip
import shutil
from contextlib import chdir
from pathlib import Path

from regnum.pipeline import export_states, flux, read_genome, rrna, run
from regnum.pipeline.analyses.flux.simulation import simulate_clade
from regnum.pipeline.analyses.grammar.simulation import simulate_annotations
from regnum.pipeline.demo import SMALL, simulate_study
from support.genomes import genome_text, write
from support.mirror import CDS, FASTA, GFF, Server, taxdump

_TAXA = [
    (1, 1, "no rank", "root"),
    (2, 1, "domain", "Bacteria"),
    (10, 2, "genus", "Helicobacter"),
    (11, 10, "species", "Helicobacter pylori"),
    (12, 10, "species", "Helicobacter two"),
    (13, 10, "species", "Helicobacter three"),
    (14, 10, "species", "Helicobacter four"),
    (21, 2, "species", "Other one"),
    (22, 2, "species", "Other two"),
]
_ACCESSIONS = [*(f"GCF_00000000{number}.1" for number in range(1, 5)), "GCF_000005845.2", "GCF_000009045.1"]


def make_workspace(folder):
    """Most examples then find their work done, or add a little to it."""
    study = simulate_study(folder, SMALL)
    ids = sorted(study.annotated)
    with chdir(folder):
        write(folder, _tables(ids))
        shutil.copy(study.tree, "species.nwk")
        Path("pfam").mkdir()
        for source, name in ((study.pfam, "Pfam-A.hmm.gz"), (study.clans, "Pfam-A.clans.tsv.gz")):
            Path("pfam", name).write_bytes(gzip.compress(source.read_bytes()))
        for seed, name in enumerate(("e_coli", "b_subtilis", "s_coelicolor")):
            Path(f"{name}.ffn").write_bytes(genome_text(seed, 10))
        simulate_annotations("ready", 3, n_domains=200)
        Path("annotations").mkdir()
        for path in Path("ready/annotations").iterdir():  # under other ids than the strains below
            shutil.move(path, f"annotations/ready_{path.name}")
        shutil.make_archive("ncbi_dataset", "zip", ".", "genomes")

        quick = {"report": False, "quiet": True, "workers": 1}
        rrna(output="results", samples="samples.tsv", bootstrap=2, methods="nj", **quick)
        run(output="results", samples="samples.tsv", pfam="pfam", **quick)
        shutil.copy("results/alignments/SSU.sto", "ssu.sto")

        simulate_clade("strains", 5, 60, mu=4)
        clade = flux("strains", "results", models="M0+pi", codings="pfa", **quick)
        export_states(clade, "gene_presence_absence.csv", clade="strains")
        shutil.copy("results/trees/strains.nwk", "core.nwk")


def _tables(ids):
    def gtdb(genomes):
        return "".join(f"{each}\td__Bacteria;p__;c__;o__;f__;g__;s__\n" for each in genomes)

    genes = {genome: read_genome(f"genomes/{genome}.gff").cds.ids.to_list()[:12] for genome in ids}
    return {
        "ribosomal.tsv": "genome_id\tgene\n" + "".join(f"{each}\t{gene}\n" for each in ids for gene in genes[each]),
        "trna.tsv": f"genome_id\tanticodon\tcopies\n{ids[0]}\tGAA\t2\n{ids[0]}\tTTT\t3\n",
        "lifestyles.csv": "genome_id,lifestyle,temperature\n"
        + "".join(f"{each},{('soil', 'host')[n % 2]},{20 + n * n}\n" for n, each in enumerate(ids)),
        "traits.csv": "species,temperature\n" + "".join(f"{name},{taxid}\n" for taxid, *_, name in _TAXA[3:]),
        "bac120_taxonomy.tsv.gz": gtdb(ids),
        "ar53_taxonomy.tsv.gz": gtdb(["GCF_000000099.1"]),
        "values.csv": "level,value\n" + "".join(f"{level},{level + n}\n" for level in range(20, 62) for n in range(3)),
        "mine.py": "def evenness(counts):\n    return (counts > 0).sum(axis=1)\n",
    }


def mirror_of(workspace):
    """It has the workspace's genomes under NCBI's names, and its Pfam."""
    server = Server()
    server.offer("/pub/taxonomy/taxdump.tar.gz.md5", {"taxdump.tar.gz": taxdump(_TAXA)})
    for release in ("current_release", "releases/Pfam37.0"):
        server.offer(f"/{release}/md5_checksums", {path.name: path.read_bytes() for path in workspace.glob("pfam/*")})
    for accession, (taxid, *_), path in zip(_ACCESSIONS, _TAXA[3:], sorted(workspace.glob("genomes/*")), strict=True):
        features, dna = path.read_bytes().split(b"##FASTA\n")
        files = {GFF: features, FASTA: dna, CDS: genome_text(taxid)}
        server.add(accession, taxid, taxid, "Complete Genome", files={k: gzip.compress(v, 1) for k, v in files.items()})
    return server
