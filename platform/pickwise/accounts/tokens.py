import hashlib
import secrets
from datetime import timedelta

from django.utils import timezone

from pickwise.accounts.models import Token, User

# Writing the time of every use would turn each read into a write.
USE_RESOLUTION = timedelta(minutes=10)


def new_secret() -> str:
    return secrets.token_hex(32)


def digest(secret: str) -> str:
    """Secrets are long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode()).hexdigest()


def create_token(*, user: User, name: str) -> tuple[Token, str]:
    """The token's row and its secret, which can't be had again."""
    secret = new_secret()
    return Token.objects.create(user=user, name=name, digest=digest(secret)), secret


def use_token(secret: str) -> Token | None:
    token = Token.objects.select_related("user").filter(digest=digest(secret), user__is_active=True).first()
    now = timezone.now()
    if token and (token.used_at is None or token.used_at < now - USE_RESOLUTION):
        Token.objects.filter(pk=token.pk).update(used_at=now)
    return token
