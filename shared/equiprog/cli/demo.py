"""`equiprog demo`."""

from argparse import Namespace

from equiprog.cli.options import add_local_run
from equiprog.cli.run import run as run_study_file

add_options = add_local_run


def run(options: Namespace) -> None:
    from equiprog.demo import write_demo
    from equiprog.pipeline.results_folder import ResultsFolder
    from equiprog.report.files import PRIVATE

    with ResultsFolder(options.out):
        study_file = write_demo(options.out / PRIVATE / "simulated")
    run_study_file(Namespace(study=study_file, sweep=False, **vars(options)))
