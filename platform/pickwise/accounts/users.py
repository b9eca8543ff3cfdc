from axes.utils import reset as unlock
from django.contrib.auth.password_validation import validate_password
from django.db import transaction

from al_engine.errors import InputError
from pickwise.accounts.models import Invitation, User
from pickwise.validation import as_input_error


def create_user(*, username: str, password: str, admin: bool = False) -> User:
    user = User(username=User.normalize_username(username), is_superuser=admin, is_staff=admin)
    with as_input_error():
        user.clean_fields(exclude=["password"])
    if User.objects.filter(username__iexact=user.username).exists():
        raise InputError(f"There is already a user named {username!r}.")
    set_password(user=user, password=password)
    return user


def set_password(*, user: User, password: str) -> None:
    """Also ends the user's sessions, and lifts a lock-out."""
    with as_input_error():
        validate_password(password, user)
    user.set_password(password)
    user.save()
    unlock(username=user.username)


def user_named(username: str) -> User:
    user = User.objects.filter(username=username).first()
    if user is None:
        raise InputError(f"There is no user named {username!r}.")
    return user


def has_admin() -> bool:
    return User.objects.filter(is_superuser=True, is_active=True).exists()


@transaction.atomic
def change_user(*, user: User, admin: bool | None = None, active: bool | None = None) -> None:
    if admin is not None:
        user.is_superuser = user.is_staff = admin
    if active is not None:
        user.is_active = active
    user.save(update_fields=["is_superuser", "is_staff", "is_active"])
    if not has_admin():
        raise InputError("That would leave no active admin. Make someone else an admin first.")
    if False in (admin, active):
        # Otherwise a link made earlier would let them back in.
        Invitation.objects.filter(created_by=user).delete()
