import os
from argparse import ArgumentParser
from typing import Any

import waitress
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.urls import resolve

from pickwise.cli import address, base
from pickwise.jobs.supervisor import exit_with_supervisor

THREADS = 8
LARGEST_BODY = 20 * 2**30


class Command(base.Command):
    help = "Start only the web server."

    def add_arguments(self, parser: ArgumentParser) -> None:
        address.add_arguments(parser)

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        exit_with_supervisor()
        if host not in address.LOOPBACK and "PICKWISE_ALLOWED_HOSTS" not in os.environ:
            # Colleagues reach this machine by names that it can't know.
            settings.ALLOWED_HOSTS = ["*"]
        with address.listen(host, port) as listener:
            resolve("/healthz")  # Imports every view, so that "ready" is true.
            waitress.serve(
                WSGIHandler(),
                sockets=[listener],
                threads=THREADS,
                connection_limit=500,
                asyncore_use_poll=True,
                max_request_body_size=LARGEST_BODY,
                ident="Pickwise",
            )
