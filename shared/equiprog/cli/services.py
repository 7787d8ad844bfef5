"""The options of the commands that need Redis and MinIO. They run in `equiprog_services.commands`."""

from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from pathlib import Path

from equiprog.cli.options import add_out, add_study, count
from equiprog.errors import RunError


def add_options(parser: ArgumentParser) -> None:
    name = parser.get_default("name")
    if name == "submit":
        add_study(parser)
        parser.add_argument("--wait", action="store_true", help="show its progress until it ends")
        parser.add_argument("--out", type=Path, metavar="DIR", help="wait, and then write the results folder")
    if name in ("fetch", "cancel", "delete"):
        parser.add_argument("id", metavar="ID", help="the id that `submit` printed")
    if name == "fetch":
        add_out(parser)
    if name == "status":
        parser.add_argument("id", nargs="?", metavar="ID", help="the id that `submit` printed (default: every study)")
    if name in ("status", "workers"):
        parser.add_argument("--json", action="store_true", help="print JSON")
    if name == "serve":
        parser.add_argument("service", choices=("coordinator", "preprocess", "train", "evaluate", "explain"))
        text = "stop, with exit status 0, after so long without a job"
        parser.add_argument("--exit-when-idle", type=count, metavar="SECONDS", help=text)


def run(options: Namespace) -> None:
    name = options.name
    if not all(map(find_spec, ("celery", "minio", "redis"))):
        raise RunError(f"`{name}` needs the `services` extra. In the project's folder: pip install '.[services]'")
    from equiprog_services import commands  # the library's only import of the services

    getattr(commands, name)(options)
