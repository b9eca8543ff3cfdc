import os
import sys
from argparse import ArgumentParser
from getpass import getpass
from typing import Any

from al_engine.errors import InputError
from pickwise.accounts.users import create_user
from pickwise.cli import base


class Command(base.Command):
    help = "Create a user. The password comes from a prompt, or from PICKWISE_PASSWORD."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user")
        parser.add_argument("--admin", action="store_true", help="may create pools, and manage every pool and user")

    def handle(self, *, user: str, admin: bool, **options: Any) -> None:
        create_user(username=user, password=os.environ.get("PICKWISE_PASSWORD") or _ask(), admin=admin)
        self.stdout.write(f"Created the {'admin' if admin else 'user'} {user}.")


def _ask() -> str:
    if not sys.stdin.isatty():
        raise InputError("There is no terminal to ask for a password in. Set PICKWISE_PASSWORD.")
    password = getpass()
    if password != getpass("Again: "):
        raise InputError("The two passwords differ.")
    return password
