"""Random annotated genomes whose genes are known, and writers for each format. No regnum code is used here."""

import itertools
import textwrap
from dataclasses import dataclass, field
from urllib.parse import quote

from Bio.Seq import reverse_complement

SENSE = [codon for codon in map("".join, itertools.product("ACGT", repeat=3)) if codon not in ("TAA", "TAG", "TGA")]
PRODUCTS = [
    "hypothetical protein",
    "[2Fe-2S] protein, 5% of #2; a=b",
    "a product whose name is long enough to wrap " * 2 + "twice",
]


@dataclass
class Gene:
    tag: str
    bases: str  # in reading order, with `phase` bases before the first whole codon
    phase: int
    is_open: bool  # at its 3' end
    is_pseudo: bool
    product: str
    parts: list = field(default_factory=list)  # (start from 1, end, is_reverse), in reading order

    @property
    def counted(self):
        framed = self.bases[self.phase :]
        return framed[: len(framed) // 3 * 3].removesuffix("TAA" * (not self.is_open))


@dataclass
class Contig:
    name: str
    dna: str
    is_circular: bool
    genes: list


def random_genome(random):
    tags = (f"T_{number:04}" for number in itertools.count(1))
    return [
        _contig(random, name, tags)
        for name in random.sample(["1", "01", "chrA.2", "gnl|Lab|c_3", "NA"], random.randint(1, 3))
    ]


def _contig(random, name, tags):
    def noise(most):
        return "".join(random.choices("ACGTN", k=random.randint(1, most)))

    dna, genes = noise(30), []
    for _ in range(random.randint(1, 4)):
        phase, is_open = random.choice([0, 0, 1, 2]), random.random() < 0.25
        bases = "C" * phase + "ATG" + "".join(random.choices(SENSE, k=random.randint(3, 60)))
        bases += "GC"[: random.randint(0, 2)] if is_open else "TAA"
        gene = Gene(next(tags), bases, phase, is_open, bool(genes) and random.random() < 0.2, random.choice(PRODUCTS))
        cuts = [0, *sorted(random.sample(range(4, len(bases) - 4), random.randint(0, 3))), len(bases)]
        exons, is_reverse = [bases[a:b] for a, b in itertools.pairwise(cuts)], random.random() < 0.5
        for exon in map(reverse_complement, reversed(exons)) if is_reverse else exons:
            gene.parts.insert(0 if is_reverse else len(gene.parts), (len(dna) + 1, len(dna) + len(exon), is_reverse))
            dna += exon + noise(70)
        genes.append(gene)
    contig = Contig(name, dna, False, genes)
    if random.random() < 0.5:
        _turn(random, contig)
    return contig


def _turn(random, contig):
    """Make it circular, with the origin inside a gene of one exon."""
    for start, end, _ in (gene.parts[0] for gene in contig.genes if len(gene.parts) == 1):
        origin, length = random.randint(start + 3, end - 4), len(contig.dna)
        contig.dna, contig.is_circular = contig.dna[origin:] + contig.dna[:origin], True
        for gene in contig.genes:
            moved = []
            for low, high, is_reverse in gene.parts:
                low, high = (low - origin - 1) % length + 1, (high - origin - 1) % length + 1
                pieces = [(low, high)] if low <= high else [(low, length), (1, high)]
                moved += [(*piece, is_reverse) for piece in (pieces[::-1] if is_reverse else pieces)]
            gene.parts = moved
        return


def dna_fasta(random, genome):
    width = random.choice([7, 60, 10_000])
    masked = ("".join(random.choice((base, base.lower())) for base in contig.dna) for contig in genome)
    return "".join(f">{c.name} a contig\n{textwrap.fill(dna, width)}\n" for c, dna in zip(genome, masked, strict=True))


def location(random, gene):
    texts = []
    for number, (start, end, is_reverse) in enumerate(gene.parts):
        opens = [number == 0 and gene.phase > 0, number == len(gene.parts) - 1 and gene.is_open]
        left, right = opens[::-1] if is_reverse else opens
        texts.append(f"{'<' * left}{start}..{'>' * right}{end}")
    join = "{}" if len(texts) == 1 else random.choice(["join({})", "order({})"])
    if not gene.parts[0][2]:
        return join.format(",".join(texts))
    return random.choice(
        [f"complement({join.format(','.join(texts[::-1]))})", join.format(",".join(f"complement({t})" for t in texts))]
    )


def _feature_table(random, contig):
    def feature(key, place, qualifiers):
        lines = [
            *textwrap.wrap(place.replace(",", ", "), 30),
            *(line for each in qualifiers for line in textwrap.wrap(each, 58, break_on_hyphens=False)),
        ]
        lines[0] = lines[0].replace(" ", "")
        return [f"     {key if number == 0 else '':<16}{line}" for number, line in enumerate(lines)]

    lines = feature("source", f"1..{len(contig.dna)}", ['/organism="Exemplum fictum"'])
    for gene in contig.genes:
        place, tag, on_gene = location(random, gene), f'/locus_tag="{gene.tag}"', random.random() < 0.5
        lines += feature("gene", place, [tag, *["/pseudo"] * (gene.is_pseudo and on_gene)])
        note = f'/note="{"x" * 50} /pseudo is no qualifier here"'
        own = [note, tag, f"/codon_start={gene.phase + 1}", f'/product="{gene.product}"', '/translation="MWRONG"']
        lines += feature("CDS", place, own + ['/pseudogene="unitary"'] * (gene.is_pseudo and not on_gene))
    return lines


def _rows_of_bases(contig):
    return [(at, " ".join(textwrap.wrap(contig.dna[at : at + 60].lower(), 10))) for at in range(0, len(contig.dna), 60)]


def genbank(random, genome):
    lines = []
    for contig in genome:
        lines += [
            f"LOCUS       {contig.name} {len(contig.dna)} bp DNA {'circular' if contig.is_circular else 'linear'}"
        ]
        lines += [
            "DEFINITION  Invented.",
            "FEATURES             Location/Qualifiers",
            *_feature_table(random, contig),
            "ORIGIN",
        ]
        lines += [*(f"{at + 1:>9} {bases}" for at, bases in _rows_of_bases(contig)), "//"]
    return "\n".join([*lines, ""])


def embl(random, genome):
    lines = []
    for contig in genome:
        lines += [
            f"ID   {contig.name}; ; {'circular' if contig.is_circular else 'linear'}; DNA; ; ; {len(contig.dna)} BP.",
            "XX",
            "FH",
        ]
        lines += [*(f"FT{line[2:]}" for line in _feature_table(random, contig)), "XX", "SQ   Sequence"]
        lines += [*(f"     {bases:<66}{at + 60:>9}" for at, bases in _rows_of_bases(contig)), "//"]
    return "\n".join([*lines, ""])


def _cds_rows(contig, gene, parts):
    """Each part's first eight columns."""
    done = -gene.phase
    for start, end, is_reverse in parts:
        yield f"{contig.name}\tx\tCDS\t{start}\t{end}\t.\t{'-' if is_reverse else '+'}\t{-done % 3}"
        done += end - start + 1


def gff3(random, genome):
    rows = []
    for contig in genome:
        whole = f"{contig.name}\tx\t{{}}\t1\t{len(contig.dna)}\t.\t+\t.\t"
        rows += [whole.format("region") + "Is_circular=true"] * contig.is_circular
        for gene in contig.genes:
            depth, parts = random.randint(0, 2), gene.parts
            if contig.is_circular and len(parts) == 2 and min(parts)[0] == 1 and random.random() < 0.5:
                parts = [(max(parts)[0], len(contig.dna) + min(parts)[1], parts[0][2])]  # NCBI's way across the origin
            marks = f"locus_tag={gene.tag}" + ";pseudo=true" * gene.is_pseudo
            own = [f"ID=cds-{gene.tag};{marks}", f"ID=cds-WP_1;Parent=g:{gene.tag}", f"Parent=t:{gene.tag}"][depth]
            own += f";product={quote(gene.product, safe=' []#')}" + ";partial=true" * gene.is_open
            rows += [whole.format("gene") + f"ID=g:{gene.tag};{marks}"] * (depth > 0)
            rows += [whole.format("mRNA") + f"Parent=g:{gene.tag};ID=t:{gene.tag}"] * (depth > 1)
            rows += [f"{columns}\t{own}" for columns in _cds_rows(contig, gene, parts)]
    random.shuffle(rows)
    return "\n".join(["##gff-version 3", *rows, ""])


def gtf(random, genome):
    rows = []
    for contig in genome:
        for gene in contig.genes:
            parts = gene.parts
            if not gene.is_open:  # the stop codon is left out
                start, end, is_reverse = parts[-1]
                parts = [*parts[:-1], (start + 3, end, True) if is_reverse else (start, end - 3, False)]
            own = f'gene_id "{gene.tag}"; transcript_id "{gene.tag}.1"; product "{gene.product}";'
            own += ' tag "cds_end_NF";' * gene.is_open + ' gene_biotype "unitary_pseudogene";' * gene.is_pseudo
            rows += [
                f'{row}\t{own} part "{n}";' if contig.is_circular else f"{row}\t{own}"
                for n, row in enumerate(_cds_rows(contig, gene, parts), 1)
            ]
    random.shuffle(rows)
    return "\n".join([*rows, ""])


def cds_fasta(random, genome):
    return "".join(
        f">lcl|{contig.name}_cds_{gene.tag} [locus_tag={gene.tag}] [protein={gene.product}] [frame={gene.phase + 1}] "
        f"{'[pseudo=true] ' * gene.is_pseudo}[location={location(random, gene)}]\n{gene.bases}\n"
        for contig in genome
        for gene in contig.genes
    )


def files_of(random, genome):
    """For each format, the files that hold the genome, by name."""
    dna, annotation = dna_fasta(random, genome), gff3(random, genome)
    return {
        "genbank": {"g.gbk": genbank(random, genome)},
        "embl": {"g.embl": embl(random, genome)},
        "gff3": {"g.gff3": annotation, "g.fna": dna},
        "gff3 with DNA": {"g.gff": annotation + random.choice(["##FASTA\n", ""]) + dna},
        "gtf": {"g.gtf": gtf(random, genome), "g.fa": dna},
        "cds_fasta": {"g.fna": cds_fasta(random, genome)},
    }
