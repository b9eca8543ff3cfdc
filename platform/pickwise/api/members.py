from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from pickwise.accounts.models import User
from pickwise.api.accounts import LinkSerializer, link
from pickwise.api.base import PoolView, Serializer
from pickwise.pools import access
from pickwise.pools.models import Member, Role


class MemberSerializer(serializers.ModelSerializer[Member]):
    user = serializers.CharField(source="user.username")

    class Meta:
        model = Member
        fields = ["user", "role"]


class RoleSerializer(Serializer):
    role = serializers.ChoiceField(Role.choices)


class Members(PoolView):
    @extend_schema(responses=MemberSerializer(many=True))
    def get(self, request: Request, slug: str) -> Response:
        return Response(MemberSerializer(self.pool.members.select_related("user").order_by("pk"), many=True).data)


class OneMember(PoolView):
    @extend_schema(request=RoleSerializer, responses=MemberSerializer)
    def put(self, request: Request, slug: str, username: str) -> Response:
        user, role = get_object_or_404(User, username=username), Role(self.body(RoleSerializer)["role"])
        return Response(MemberSerializer(access.set_member(pool=self.pool, user=user, role=role)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, slug: str, username: str) -> Response:
        """Their labels stay."""
        access.remove_member(pool=self.pool, user=get_object_or_404(User, username=username))
        return Response(status=204)


class PoolInvitations(PoolView):
    @extend_schema(operation_id="members_invite", request=RoleSerializer, responses={201: LinkSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """A link that creates one account, with this role in the pool."""
        made = access.invite_member(pool=self.pool, role=Role(self.body(RoleSerializer)["role"]), by=self.user)
        return Response(link(self.origin, *made), status=201)
