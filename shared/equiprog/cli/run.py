"""`equiprog run`."""

from argparse import ArgumentParser, Namespace

from equiprog.cli.options import add_local_run, add_study, read_study


def add_options(parser: ArgumentParser) -> None:
    add_study(parser)
    add_local_run(parser)


def run(options: Namespace) -> None:
    from equiprog.pipeline.local import run_locally
    from equiprog.pipeline.results_folder import print_summary

    try:
        summary = run_locally(read_study(options), options.out, options.workers, progress=True, device=options.device)
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Finished models are kept, and the same command resumes.") from None
    print_summary(summary, options.out)
