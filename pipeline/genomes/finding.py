"""Find the genomes in the files, folders and patterns that a user names."""

import glob
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from regnum.pipeline.genomes.names import Claim, Name, is_default_prefix, parse_name
from regnum.storage.errors import RefusedError
from regnum.storage.wording import listing


def find_genomes(inputs: Sequence[str], skip: str = "") -> dict[str, str]:
    """Each genome's id and the file to read for it. `skip` is the results folder."""
    named: dict[str, Name] = {}
    real_paths = set()
    for path in _files(inputs, os.path.realpath(skip) if skip else ""):
        if (real := os.path.realpath(path)) not in real_paths:
            real_paths.add(real)
            named[path] = parse_name(path)

    candidates = {path: name for path, name in named.items() if name.claim is not Claim.NONE}
    if inputs and not candidates:
        suffixes = Counter(os.path.splitext(path)[1] or "no suffix" for path in named)
        seen = ", ".join(f"{suffix} ({n})" for suffix, n in suffixes.most_common(10)) or "no files"
        raise RefusedError(
            f"no genome found in {', '.join(inputs[:5])}. Seen: {seen}. regnum reads CDS FASTA named "
            ".fa, .fas, .fasta, .fna, .fsa, .ffn or .cds, plain or compressed; list other names in a sheet (--samples)."
        )
    return _best_files(_by_genome(candidates))


def _files(inputs: Sequence[str], skip: str) -> Iterator[str]:
    visited = {skip}
    for given in inputs:
        paths = [given] if os.path.exists(given) else sorted(glob.glob(given, recursive=True))
        if not paths:
            raise RefusedError(f"{given} does not exist.")
        for path in map(os.path.abspath, paths):
            yield from _walk(path, visited) if os.path.isdir(path) else [path]


def _walk(top: str, visited: set[str]) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise RefusedError(f"cannot look into {error.filename} ({error.strerror}). Check its permissions.")

    for folder, subfolders, files in os.walk(top, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name != "__MACOSX")
        yield from (os.path.join(folder, name) for name in sorted(files) if not name.startswith("."))


def _by_genome(candidates: dict[str, Name]) -> dict[str, dict[str, Claim]]:
    ids_in: dict[str, set[str]] = defaultdict(set)
    for path, name in candidates.items():
        ids_in[os.path.dirname(path)].add(name.genome_id)
    takes_folder_name = {folder for folder, ids in ids_in.items() if all(map(is_default_prefix, ids))}

    genomes: dict[str, dict[str, Claim]] = defaultdict(dict)
    for path, name in candidates.items():
        folder = os.path.dirname(path)
        genome_id = name.genome_id if name.genome_id and folder not in takes_folder_name else os.path.basename(folder)
        genomes[genome_id][path] = name.claim
    return genomes


def _best_files(genomes: dict[str, dict[str, Claim]]) -> dict[str, str]:
    best, clashes = {}, []
    for genome_id, claims in sorted(genomes.items()):
        top = max(claims.values())
        best[genome_id], *rivals = [path for path, claim in claims.items() if claim is top]
        if rivals and top is not Claim.OTHER:
            clashes.append(f"{genome_id}: {' and '.join([best[genome_id], *rivals])}")
    if clashes:
        raise RefusedError(
            f"more than one file would give the same genome id:{listing(clashes)}\n"
            "Leave one out, or give each its own id in a sample sheet (--samples)."
        )
    return best
