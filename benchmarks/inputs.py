"""Many distinct genomes from a few: ``python -m benchmarks.inputs FOLDER COUNT [TEMPLATES]``.

This runs in a process of its own, because a child's peak memory is never reported below its parent's.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from xopen import xopen

from regnum.kernels.text.records import split_records
from regnum.pipeline.demo import simulated_fasta
from regnum.storage.formats.compressed import read_content


def templates(folder: str | None) -> list[bytes]:
    if folder:
        return [read_content(str(path)).tobytes() for path in sorted(Path(folder).iterdir())]
    sizes = np.linspace(1000, 6000, 12).astype(int).tolist()
    return [simulated_fasta(f"SIM{n}", n, 0.7, 0.4, np.random.default_rng(n)) for n in sizes]


def mutated(template: bytes, seed: int) -> bytes:
    """One T in a hundred made a C. That leaves the headers and the frames as they are, and makes no stop."""
    text = np.frombuffer(template, np.uint8).copy()
    headers = split_records(text)[0]
    places = np.random.default_rng(seed).integers(len(text), size=len(text) // 100)
    in_sequence = places >= headers.ends[np.searchsorted(headers.starts, places, "right") - 1]
    text[places[in_sequence & (text[places] == ord("T"))]] = ord("C")
    return text.tobytes()


def write_genomes(target: Path, count: int, sources: list[bytes]) -> None:
    def write(number: int) -> None:
        fasta = mutated(sources[number % len(sources)], number)
        (target / "plain" / f"g{number:05}.ffn").write_bytes(fasta)
        with xopen(target / "gzip" / f"g{number:05}.ffn.gz", "wb", compresslevel=3, threads=0) as file:
            file.write(fasta)

    for kind in ("plain", "gzip"):
        (target / kind).mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(count)))


if __name__ == "__main__":
    write_genomes(Path(sys.argv[1]), int(sys.argv[2]), templates(sys.argv[3] if len(sys.argv) > 3 else None))
