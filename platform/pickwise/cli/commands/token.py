from argparse import ArgumentParser
from typing import Any

from al_engine.errors import InputError
from pickwise.accounts.tokens import create_token
from pickwise.accounts.users import user_named
from pickwise.cli import base


class Command(base.Command):
    help = "Print a new API token for a user. It lasts until it is revoked on their account page."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user")
        parser.add_argument("--name", default="Command line", help="what the account page calls it")

    def handle(self, *, user: str, name: str, **options: Any) -> None:
        owner = user_named(user)
        if not owner.is_active:
            raise InputError(f"{user} is deactivated.")
        self.stdout.write(create_token(user=owner, name=name[:100])[1])
