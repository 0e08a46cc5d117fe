import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from regnum.kernels.stats.splsda import fit_splsda
from regnum.kernels.stats.splsda_features import Features
from regnum.kernels.stats.splsda_tuning import Search
from regnum.pipeline import grammar
from regnum.pipeline.analyses.grammar import signature_figures
from regnum.pipeline.analyses.grammar.signature_tables import ERRORS, SCORES, SIGNATURES, SPLITS, TERMS
from regnum.pipeline.analyses.grammar.signatures import signature_stages
from regnum.pipeline.analyses.grammar.simulation import simulate_annotations
from regnum.pipeline.engine.notes import notes_in
from regnum.pipeline.report.blocks import Figure, Listing
from regnum.pipeline.report.drawing import to_svg
from regnum.pipeline.report.source import Source
from regnum.storage.results.sql import connect
from support.sentences import random_proteins, stored

WORDS = [f"PF{each}" for each in range(60)]


def quick(by=""):
    return signature_stages(by, Search((4, 8), folds=3, repeats=5), min_proteins=0, seed=0)


def frame(snapshot, table):
    return snapshot.read(table.name).to_pandas()


def shown(snapshot):
    with connect(snapshot) as connection:
        blocks = signature_figures.blocks(Source(snapshot, connection), findings := [])
    return {each.name: each for each in blocks if isinstance(each, Figure | Listing)}, blocks, findings


def habitats(sizes, seed=0):
    """Proteomes that are drawn alike, but for a bigram of their habitat; and their sheet."""
    rng, proteomes, sheet = np.random.default_rng(seed), {}, {}
    for habitat, size in sizes.items():
        for _ in range(size):
            name = f"g{rng.integers(10**6)}"
            proteomes[name] = random_proteins(rng, 200, WORDS) + [["PF0", habitat]] * rng.integers(5, 8)
            sheet[name] = {"habitat": habitat}
    return proteomes, sheet


@pytest.fixture(scope="module")
def by_habitat(tmp_path_factory):
    proteomes, sheet = habitats({"sea": 12, "soil": 10, "gut": 9, "ice": 8})
    return stored(tmp_path_factory.mktemp("habitats"), proteomes, quick("habitat"), sheet), proteomes, sheet


def test_each_round_leaves_out_the_class_that_was_separated(by_habitat):
    splits = frame(by_habitat[0], SPLITS)
    rounds = [own for _, own in splits.groupby("split_number")]
    assert [own.split.iloc[0] for own in rounds] == [f"habitat: {n} classes" for n in (4, 3, 2)]
    for before, after in pairwise(rounds):
        assert set(after.class_name) == set(before.query("is_separated == False").class_name)
    assert splits.auroc_held_out.min() > 0.95
    signatures = frame(by_habitat[0], SIGNATURES).query("split == 'habitat: 4 classes' and second == class_name")
    assert len(set(signatures.second)) >= 3
    assert set(zip(signatures.share_in_class, signatures.share_elsewhere, strict=True)) == {(1, 0)}


def test_the_tables_follow_from_the_papers_weights(by_habitat):
    snapshot, proteomes, sheet = by_habitat
    weights = {}
    for genome, proteins in sorted(proteomes.items()):
        words = Counter(word for protein in proteins for word in protein)
        pairs = Counter(pair for protein in proteins for pair in pairwise(protein))
        weights[genome] = {pair: -n / words.total() * math.log2(n / words[pair[0]]) for pair, n in pairs.items()}
    x = pd.DataFrame(weights).T.fillna(0)
    habitat = pd.DataFrame(sheet).T.habitat[x.index]
    signatures, scores, errors = (
        frame(snapshot, table).query("split == 'habitat: 4 classes'") for table in (SIGNATURES, SCORES, ERRORS)
    )
    keeps = errors.query("is_chosen").n_kept.tolist()
    model = fit_splsda(Features.of(x.to_numpy()), pd.factorize(habitat)[0], keeps)
    assert len(model.components) == signatures.component.max() > 1
    for number, component in enumerate(model.components, start=1):
        own = signatures[signatures.component == number].set_index(["first", "second"])
        expected = dict(zip(x.columns[component.features], component.loadings, strict=True))
        assert own.loading.to_dict() == pytest.approx(expected)
        assert own.class_name.tolist() == x[own.index].groupby(habitat).mean().idxmax().tolist()
        assert scores[scores.component == number].score.to_numpy() == pytest.approx(component.variate)


def test_the_order_of_the_genomes_changes_nothing(by_habitat, tmp_path):
    snapshot, proteomes, sheet = by_habitat
    again = stored(tmp_path, dict(reversed(proteomes.items())), quick("habitat"), sheet)
    for table in (SPLITS, SIGNATURES, SCORES, ERRORS):
        assert again.read(table.name).equals(snapshot.read(table.name))


def test_shuffled_labels_give_a_held_out_auroc_near_a_half(tmp_path):
    proteomes, sheet = habitats({"sea": 45, "soil": 45})
    rng, held_out, training = np.random.default_rng(0), [], []
    for number in range(8):
        shuffled = dict(zip(sheet, rng.permutation(list(sheet.values())), strict=True))
        splits = frame(stored(tmp_path / str(number), proteomes, quick("habitat"), shuffled), SPLITS)
        held_out.append(splits.auroc_held_out[0])
        training.append(splits.auroc_training[0])
    assert len(set(held_out)) > 4
    assert np.mean(held_out) == pytest.approx(0.5, abs=0.08)  # three standard errors
    assert np.mean(training) > 0.7


def test_the_report_draws_a_bounded_number_of_splits(by_habitat):
    named, blocks, findings = shown(by_habitat[0])
    assert named["grammar_splits"].data["genomes"].iloc[0] == 39
    figures = [each for each in blocks if isinstance(each, Figure)]
    assert len(figures) == 2
    assert all(text in to_svg(figures[0]) for text in ("soil", "PF0 \N{RIGHTWARDS ARROW}", "component 2"))
    assert "3 of 3 splits reach 0.9" in findings[0]


@pytest.mark.parametrize("proteins", [[["a"]], [["a", "b"], ["a"]]])
def test_classes_that_do_not_differ_get_a_note(tmp_path, proteins):
    sheet = {f"g{number}": {"domain": "AB"[number % 2]} for number in range(4)}
    snapshot = stored(tmp_path, dict.fromkeys(sheet, proteins), quick(), sheet)
    assert notes_in(snapshot, [SIGNATURES.name]) == [
        "A / B has no signature: no bigram within proteins differs between them."
    ]
    named, blocks, findings = shown(snapshot)
    assert (named, len(blocks), findings) == ({}, 2, [])


def test_two_pairs_of_equal_genomes_have_one_component_of_tied_bigrams(tmp_path):
    sheet = {f"g{number}": {"domain": "AB"[number % 2]} for number in range(4)}
    proteomes = {name: [["a", f"{row['domain']}{each}"] for each in range(20)] for name, row in sheet.items()}
    snapshot = stored(tmp_path, proteomes, quick(), sheet)
    assert frame(snapshot, SIGNATURES).is_tied.tolist() == [True] * 40
    figure = shown(snapshot)[0]["grammar_signature_1"]
    assert "first 15 of 40" in figure.caption
    assert "no second component" in to_svg(figure)


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    """Some genomes have terms of their own, and one a sheet that says it is small."""
    folder = tmp_path_factory.mktemp("simulated")
    truth = simulate_annotations(folder, 150, n_domains=1200, seed=2, layout="table")
    sheet = pd.read_csv(truth.samples, sep="\t").query("phylum in ('Firmicutes', 'Actinobacteria', 'Ascomycota')")
    sheet.assign(total_proteins=[1000] + [1001] * (len(sheet) - 1)).to_csv(truth.samples, sep="\t", index=False)
    own = pd.DataFrame(
        (genome, f"{genome}_p{protein:06}", f"GO:800000{protein % 3}")
        for genome in sheet.genome_id.iloc[1:25:2]
        for protein in range(0, 2000, 2)
    ).set_axis(["genome_id", "protein", "term"], axis=1)
    own.to_csv(folder / "terms.tsv", sep="\t", index=False)
    options = {"clans": truth.clans, "pfam2go": truth.pfam2go, "go_terms": folder / "terms.tsv", "report": False}
    return truth, own, grammar(output=folder / "results", samples=truth.samples, shuffles=2, workers=1, **options)


def test_planted_signatures_are_found_with_their_terms(simulated):
    truth, _, results = simulated
    signatures, terms = results.table(SIGNATURES.name), results.table(TERMS.name)
    assert results.table(SPLITS.name).auroc_held_out.min() > 0.99
    own = signatures.query("split == 'Firmicutes / Actinobacteria'")
    for clade in ("Firmicutes", "Actinobacteria"):
        assert {(*pair, clade) for pair in truth.planted[clade]} <= set(
            zip(own["first"], own["second"], own["class_name"], strict=True)
        )
        assert truth.planted_terms[clade] in set(terms[terms["class_name"] == clade].term)
    assert own.first_name.str.fullmatch(r"(Clan|Family)_\d+").all()
    listed = results.reading(shown)[0]["grammar_signature_terms"].data
    assert listed.query("`class` == 'Actinobacteria'")["name"].tolist()[0] == "simulated mark of Actinobacteria"
    assert any("leave out 1 genome " in text for text in results.table("notes").note)


def test_terms_are_counted_once_for_each_protein_of_the_class(simulated):
    _, own, results = simulated
    domains = results.table("grammar_domains")
    by_family = domains[~domains.genome_id.isin(own.genome_id)].merge(results.table("grammar_family_terms"))
    terms = pd.concat([by_family, own.rename(columns={"protein": "protein_id"})])[["protein_id", "term"]]
    pairs = domains.assign(first=domains.word, second=domains.groupby("protein_id").word.shift(-1))
    members = results.table(SCORES.name).query("component == 1")[["split", "class_name", "genome_id"]]
    carriers = pairs.merge(results.table(SIGNATURES.name), on=["first", "second"]).merge(members)
    carriers = pd.concat([carriers, carriers.assign(first="", second="")])

    keys, found = ["split", "class_name", "first", "second"], results.table(TERMS.name).fillna("")
    counts = carriers.merge(terms).groupby([*keys, "term"]).protein_id.nunique().rename("n_with_term").reset_index()
    expected = counts.sort_values([*keys, "n_with_term", "term"], ascending=[*[True] * 4, False, True])
    assert found[counts.columns].to_numpy().tolist() == expected.groupby(keys).head(10).to_numpy().tolist()
    assert (
        found.n_proteins.tolist() == found.join(carriers.groupby(keys).protein_id.nunique(), keys).protein_id.tolist()
    )
    assert set(found.source) == {"pfam2go", "pfam2go, table"}
    assert found.term.isin(own.term).any()
    assert found.term_name.ne("").tolist() == (~found.term.isin(own.term)).tolist()


def test_without_terms_or_protein_totals_the_notes_say_what_to_give(tmp_path):
    truth = simulate_annotations(tmp_path, 9, n_domains=300, layout="table")
    pd.read_csv(truth.samples, sep="\t").drop(columns="total_proteins").to_csv(truth.samples, sep="\t", index=False)
    options = {"words": "family", "signature_proteins": int(truth.n_architectures.min()), "report": False}
    results = grammar(output=tmp_path / "results", samples=truth.samples, workers=1, **options)
    notes = " ".join(results.table("notes").note)
    assert "For 1 of them only the proteins with a domain are known" in notes
    assert "Give --pfam2go" in notes
    signatures = results.table(SIGNATURES.name)
    assert signatures.first_name.tolist() == signatures["first"].tolist() != []
