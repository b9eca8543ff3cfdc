from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from al_engine.errors import InputError
from al_engine.io import sources
from pickwise.cli import base
from pickwise.cli.importing import progress_bar, report_lines
from pickwise.exchange import samples
from pickwise.pools.models import Pool
from pickwise.pools.pools import ensure_pool


class Command(base.Command):
    help = "Add the images in a folder, zip or tar to a pool, creating it if need be. Only new files are added."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("pool", metavar="POOL")
        parser.add_argument("source", metavar="SOURCE", type=Path)
        parser.add_argument("--kind", choices=Pool.Kind.values, default=Pool.Kind.IMAGE)
        parser.add_argument("--classes", metavar="A,B", type=base.names, default=[], help="Classes to add")
        parser.add_argument("--prefix", metavar="P", default="", help="Put before each key, to keep sources apart")
        parser.add_argument(
            "--labels-from-folders",
            action="store_true",
            help="Label each file with its folder's name, or from the source's EcoTaxa tables, creating classes",
        )
        parser.add_argument("--metadata", metavar="TABLE", type=Path, help="A table of facts to attach by key")

    def handle(self, *, source: Path, prefix: str, labels_from_folders: bool, **options: Any) -> None:
        # Checked first, so that a mistyped path makes no pool.
        if next(sources.walk(source), None) is None:
            raise InputError(f"{source} holds no files.")
        if options["metadata"] and not options["metadata"].is_file():
            raise InputError(f"{options['metadata']} is not a file. Check the path.")
        pool = ensure_pool(name=options["pool"], classes=options["classes"], kind=options["kind"])
        with progress_bar() as progress:
            report = samples.add_source(
                pool=pool,
                source=source,
                prefix=prefix,
                labels_from_folders=labels_from_folders,
                table=options["metadata"],
                progress=progress,
            )
        self.stdout.write("\n".join(report_lines(report)))
        if not (report.counts.get("added") or report.counts.get("known")):
            raise InputError(f"None of the files in {source} could be added.")
