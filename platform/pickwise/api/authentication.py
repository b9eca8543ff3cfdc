from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed

from pickwise.accounts.models import User
from pickwise.accounts.tokens import use_token


class HashedTokenAuthentication(TokenAuthentication):
    def authenticate_credentials(self, key: str) -> tuple[User, str]:
        user = use_token(key)
        if user is None:
            raise AuthenticationFailed("This token is unknown or revoked, or its user is deactivated.")
        return user, "token"
