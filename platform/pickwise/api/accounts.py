from typing import Any

from django.contrib.auth import update_session_auth_hash
from django.http import Http404
from django.shortcuts import get_object_or_404
from django.urls import reverse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from al_engine.errors import InputError
from pickwise.accounts import invitations, tokens, users
from pickwise.accounts.models import Invitation, Token, User
from pickwise.api.base import PageQuery, Serializer, View, page_of
from pickwise.pools import access


class UserSerializer(Serializer):
    username = serializers.CharField(read_only=True)
    admin = serializers.BooleanField(source="is_superuser")
    active = serializers.BooleanField(source="is_active")


class PasswordSerializer(Serializer):
    current_password = serializers.CharField(trim_whitespace=False, max_length=1000)
    new_password = serializers.CharField(trim_whitespace=False, max_length=1000)


class TokenSerializer(serializers.ModelSerializer[Token]):
    class Meta:
        model = Token
        fields = ["id", "name", "created_at", "used_at"]
        read_only_fields = ["created_at", "used_at"]


class NewTokenSerializer(TokenSerializer):
    token = serializers.CharField(help_text="Shown only this once.")

    class Meta:
        model = Token
        fields = [*TokenSerializer.Meta.fields, "token"]


class TokenQuery(Serializer):
    user = serializers.CharField(required=False, help_text="For an admin: whose to list, in place of your own.")


class InvitationSerializer(Serializer):
    id = serializers.IntegerField(read_only=True)
    admin = serializers.BooleanField(source="makes_admin", default=False)
    expires_at = serializers.DateTimeField(read_only=True)


class LinkSerializer(InvitationSerializer):
    url = serializers.CharField(help_text="Shown only this once. It works once.")


def link(origin: str, invitation: Invitation, secret: str) -> dict[str, Any]:
    return {**InvitationSerializer(invitation).data, "url": origin + reverse("join", args=[secret])}


def user_or_404(username: str) -> User:
    try:
        return users.user_named(username)
    except InputError as error:
        raise Http404(str(error)) from None


class Me(View):
    @extend_schema(responses=UserSerializer)
    def get(self, request: Request) -> Response:
        return Response(UserSerializer(self.user).data)


class Password(View):
    @extend_schema(request=PasswordSerializer, responses={204: None})
    def post(self, request: Request) -> Response:
        """Change your password. That revokes your tokens and links, and signs your other browsers out."""
        body = self.body(PasswordSerializer)
        if not self.user.check_password(body["current_password"]):
            raise InputError("That isn't your current password.")
        users.set_password(user=self.user, password=body["new_password"])
        if self.on_page:
            update_session_auth_hash(request, self.user)
        return Response(status=204)


class Tokens(View):
    @extend_schema(parameters=[TokenQuery], responses=TokenSerializer(many=True))
    def get(self, request: Request) -> Response:
        owner = self.user
        if username := self.query(TokenQuery).get("user"):
            self.require_admin()
            owner = user_or_404(username)
        return Response(TokenSerializer(owner.tokens.order_by("pk"), many=True).data)

    @extend_schema(request=TokenSerializer, responses={201: NewTokenSerializer})
    def post(self, request: Request) -> Response:
        with users.still_trusted(self.user):
            token, secret = tokens.create_token(user=self.user, name=self.body(TokenSerializer)["name"])
        return Response({**TokenSerializer(token).data, "token": secret}, status=201)


class OneToken(View):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: int) -> Response:
        """Revoke a token of your own or, as an admin, anyone's."""
        get_object_or_404(Token.objects.all() if self.user.is_admin else self.user.tokens.all(), pk=id).delete()
        return Response(status=204)


class AdminView(View):
    def authorize(self, method: str, **path: Any) -> None:
        self.require_admin()


class Users(AdminView):
    @extend_schema(operation_id="users_list", parameters=[PageQuery], responses=page_of(UserSerializer))
    def get(self, request: Request) -> Response:
        return self.page(User.objects.all(), lambda found: UserSerializer(found, many=True).data)


class OneUser(AdminView):
    @extend_schema(request=UserSerializer, responses=UserSerializer)
    def patch(self, request: Request, username: str) -> Response:
        """A deactivated user can't sign in, and loses all sessions, tokens and links for good. Their labels stay."""
        user, body = user_or_404(username), self.body(UserSerializer, partial=True)
        users.change_user(user=user, admin=body.get("is_superuser"), active=body.get("is_active"))
        return Response(UserSerializer(user).data)


class Reset(AdminView):
    @extend_schema(request=None, responses={201: LinkSerializer})
    def post(self, request: Request, username: str) -> Response:
        """A link with which the user sets a new password. Using it revokes their sessions, tokens and links."""
        with users.still_trusted(self.user):
            made = invitations.invite(by=self.user, user=user_or_404(username))
        return Response(link(self.origin, *made), status=201)


class Revoke(AdminView):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, username: str) -> Response:
        """End all of the user's sessions, tokens and links for good. Their password still works."""
        user_or_404(username).revoke_access()
        return Response(status=204)


class Invitations(View):
    @extend_schema(responses=InvitationSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The open invitations that you may withdraw."""
        return Response(InvitationSerializer(access.invitations_of(self.user), many=True).data)

    @extend_schema(request=InvitationSerializer, responses={201: LinkSerializer})
    def post(self, request: Request) -> Response:
        """A link that creates one account."""
        self.require_admin()
        with users.still_trusted(self.user):
            made = invitations.invite(by=self.user, admin=self.body(InvitationSerializer)["makes_admin"])
        return Response(link(self.origin, *made), status=201)


class OneInvitation(View):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, id: int) -> Response:
        get_object_or_404(access.invitations_of(self.user), pk=id).delete()
        return Response(status=204)
