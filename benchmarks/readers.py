"""Time and memory from a format's files to a stored cohort, on simulated inputs of the real size and a tenth of it."""

import argparse
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import simulated_sources as simulated
from equiprog.jobs import PreprocessJob, source_key
from equiprog.readers.registry import gather
from equiprog.store.directory import DirectoryStore
from equiprog.study_file import load_study
from equiprog_services.preprocess import preprocess
from equiprog_services.workspace import Workspace
from measuring import command_cost, print_table
from tables import write_study

# By case: the stays or records at full size, and their writer.
CASES = {
    "ihm": (21_000, simulated.write_mimic3),
    "decomp": (42_000, partial(simulated.write_mimic3, hourly=True)),
    "bcs": (1_500_000, simulated.write_seer),
    "physionet2012": (21_000, simulated.write_physionet2012),
    "physionet2019": (42_000, simulated.write_physionet2019),
    "events": (21_000, simulated.write_events),
}


def store_cohort(study_file: Path) -> None:
    """What `equiprog run` does before it plans. Beside the study it notes the seconds, the bytes and the rows."""
    started, study = time.perf_counter(), load_study(study_file)
    content, workspace = gather(study.data), Workspace(DirectoryStore(study_file.with_name("store")))
    job = PreprocessJob.of(content, study)
    workspace.store.put(source_key(job.checksum), content)
    size = len(content)
    del content
    preprocess(job, workspace)
    seconds = time.perf_counter() - started
    study_file.with_suffix(".out").write_text(f"{seconds} {size} {len(workspace.cohort(job.folder).row)}")


def measure(case: str, scale: float) -> tuple[float, list[str]]:
    full_size, write = CASES[case]
    count = round(full_size * scale)
    with tempfile.TemporaryDirectory() as temporary:
        study = write_study(Path(temporary) / "study.yaml", write(Path(temporary) / "data", count))
        cost = command_cost(sys.executable, __file__, "--study", study)
        seconds, size, rows = map(float, study.with_suffix(".out").read_text().split())
    figures = f"{count:,}", f"{rows:,.0f}", f"{size / 1e6:,.0f}", f"{seconds:.1f}", f"{cost.peak_bytes / 1e9:.2f}"
    return seconds, [case, *figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="the share of the real size (default: 1)")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--study", type=Path, help="only preprocess this study, as each measurement does")
    options = parser.parse_args()
    if options.study:
        return store_cohort(options.study)
    rows = []
    for case in options.cases:
        (tenth, small), (whole, large) = measure(case, options.scale / 10), measure(case, options.scale)
        rows += [[*small, ""], [*large, f"{whole / tenth:.1f}"]]
    print_table(["case", "stays or records", "rows", "input MB", "seconds", "peak GB", "time over a tenth's"], *rows)


if __name__ == "__main__":
    main()
