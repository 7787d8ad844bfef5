"""`equiprog demo`."""

from argparse import ArgumentParser, Namespace

from equiprog.cli.options import add_local_run
from equiprog.cli.run import run as run_study_file


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--train", action="store_true", help="train a network, and correct it with DP")
    add_local_run(parser)


def run(options: Namespace) -> None:
    from equiprog.demo import write_demo
    from equiprog.pipeline.results_folder import ResultsFolder
    from equiprog.report.files import PRIVATE

    with ResultsFolder(options.out):
        study_file = write_demo(options.out / PRIVATE / "simulated", scored=not options.train)
    run_study_file(Namespace(study=study_file, sweep=False, **vars(options)))
