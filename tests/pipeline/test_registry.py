"""What the engine and `run` take for granted of each analysis."""

import inspect
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import get_args

import pytest

from regnum import pipeline
from regnum.kernels.domains.architectures import OVERLAP_RULES
from regnum.kernels.domains.cross_entropy import FORMS
from regnum.kernels.flux.families import QUERY_RULES
from regnum.kernels.homology.thresholds import PRESETS, SEEDS
from regnum.pipeline import open_results, registry
from regnum.pipeline.analyses.flux import choices as flux
from regnum.pipeline.analyses.grammar import choices as grammar
from regnum.pipeline.cli import cli
from regnum.pipeline.genomes.groups import GROUPING_DEFAULTS
from regnum.pipeline.genomes.stages import READING_DEFAULTS, reading

ANALYSES = [registry.part_of(name, "analysis").ANALYSIS for name in registry.NAMES]


@pytest.mark.parametrize("analysis", ANALYSES, ids=registry.NAMES)
def test_its_stages_bear_its_name_and_run_takes_its_options(analysis):
    stages, shared = analysis.stages(analysis.defaults), reading(READING_DEFAULTS, wants_dna=False)[1]
    own = [stage for stage in (*stages.per_genome, *stages.across_genomes) if stage not in shared]
    assert stages.per_genome[-1] in own
    assert {stage.name.partition("_")[0] for stage in own} == {analysis.name}
    assert registry.api_of(analysis.name).OptionsInRun.__annotations__.keys() <= {
        p.name for p in cli.commands["run"].params
    }
    assert analysis.name in cli.commands


def test_every_entry_point_has_a_signature_that_can_be_inspected():
    public = [getattr(pipeline, name) for name in pipeline.__all__] + list(vars(pipeline.Results).values())
    assert all(inspect.signature(each).parameters for each in public if inspect.isfunction(each))


def test_no_two_analyses_share_an_option_by_accident():
    uses = Counter(name for analysis in ANALYSES for name in analysis.defaults)
    assert {name for name, n in uses.items() if n > 1} <= {*READING_DEFAULTS, *GROUPING_DEFAULTS, "seed"}


def test_the_words_of_options_are_those_that_the_kernels_know():
    words = map(get_args, (grammar.Overlaps, grammar.Distance, flux.Query, flux.Preset, flux.Seeds))
    assert list(words) == [OVERLAP_RULES, FORMS, QUERY_RULES, tuple(PRESETS), ("auto", *SEEDS)]


def test_another_analysis_takes_one_folder_and_one_line(genomes, tmp_path, out):
    package = shutil.copytree(Path(registry.__file__).parent, tmp_path / "regnum" / "pipeline")
    shutil.copytree(Path(__file__).parents[1] / "support" / "lengths", package / "analyses" / "lengths")
    listed = package / "registry.py"
    listed.write_text(listed.read_text().replace("NAMES = (", 'NAMES = ("lengths", '))
    script = f"""if True:
        from regnum.pipeline import lengths
        from regnum.pipeline.cli import cli

        assert "lengths" in cli.commands
        cli("run genomes -o results --min-codons 0 --workers 1 --skip {",".join(registry.NAMES)}".split())
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=300)
    results = open_results(out)
    assert results.table("profiles")["n_long"].tolist() == results.table("genomes")["n_genes"].tolist()
    assert "Gene lengths" in (out / "report.html").read_text()
