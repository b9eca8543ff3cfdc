from collections.abc import Sequence
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from pickwise.api.base import PageQuery, PoolView, Serializer, page_of
from pickwise.api.labels import Submitting, describe_submission
from pickwise.api.samples import PictureSerializer, pictured
from pickwise.labeling import agreement, progress, reviewing
from pickwise.labeling.models import Action, Via
from pickwise.pools.models import Role, Sample


class OpinionSerializer(Serializer):
    user = serializers.CharField()
    action = serializers.ChoiceField(Action.choices)
    label = serializers.CharField(allow_null=True)  # type: ignore[assignment]
    class_id = serializers.IntegerField(allow_null=True)
    note = serializers.CharField(allow_blank=True)


class DisputedSerializer(PictureSerializer):
    opinions = OpinionSerializer(many=True)


class PersonSerializer(Serializer):
    username = serializers.CharField()
    labels = serializers.IntegerField()
    labels_an_hour = serializers.IntegerField(allow_null=True)
    agreement = serializers.FloatField(allow_null=True, help_text="The share of others' answers that match theirs.")


class AgreementSerializer(Serializer):
    samples = serializers.IntegerField(help_text="Those that more than one person answered.")
    alpha = serializers.FloatField(allow_null=True, help_text="Krippendorff's alpha.")
    people = PersonSerializer(many=True)


class Review(Submitting):
    roles = {"GET": Role.REVIEWER, "POST": Role.REVIEWER}

    @extend_schema(operation_id="review_list", parameters=[PageQuery], responses=page_of(DisputedSerializer))
    def get(self, request: Request, slug: str) -> Response:
        """The samples with no majority, and those that someone was unsure of."""
        return self.page(self.pool.samples.filter(status=Sample.Status.REVIEW), self._disputed)

    @describe_submission
    def post(self, request: Request, slug: str) -> Response:
        """Decide any samples. A decision stands against all other labels until it is undone or decided again."""
        return self.take_rows(via=Via.REVIEW)

    def _disputed(self, samples: Sequence[Sample]) -> list[dict[str, Any]]:
        said, origin = reviewing.opinions(samples), self.origin
        return [{**pictured(self.pool, s, origin), "opinions": [o._asdict() for o in said[s.pk]]} for s in samples]


class Agreement(PoolView):
    roles = {"GET": Role.REVIEWER}

    @extend_schema(responses=AgreementSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """Each person's output, and how far people agree."""
        agreed = agreement.in_pool(self.pool)
        people = [vars(person) for person in progress.people(self.pool, agreed)]
        return Response({"samples": agreed.samples, "alpha": agreed.alpha, "people": people})
