from collections.abc import Sequence
from functools import partial
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from pickwise.api.base import PageQuery, PoolView, Serializer, page_of
from pickwise.api.jobs import JobSerializer
from pickwise.api.labels import Submitting, describe_submission
from pickwise.api.showing import ShownSerializer, shown
from pickwise.labeling import agreement, progress, reviewing
from pickwise.labeling.models import Action, Suspect, Via
from pickwise.learning import control
from pickwise.pools.models import Role, Sample


class OpinionSerializer(Serializer):
    user = serializers.CharField()
    action = serializers.ChoiceField(Action.choices)
    label = serializers.CharField(allow_null=True)  # type: ignore[assignment]
    class_id = serializers.IntegerField(allow_null=True)
    note = serializers.CharField(allow_blank=True)


class DisputedSerializer(ShownSerializer):
    opinions = OpinionSerializer(many=True)


class SuspectSerializer(DisputedSerializer):
    label = serializers.CharField()  # type: ignore[assignment]
    class_id = serializers.IntegerField()
    instead = serializers.CharField(help_text="What a model that never saw the label says.")
    instead_id = serializers.IntegerField()
    score = serializers.FloatField(help_text="How likely the label is to be wrong, roughly, from 0 to 1.")


class PersonSerializer(Serializer):
    username = serializers.CharField()
    labels = serializers.IntegerField()
    labels_an_hour = serializers.IntegerField(allow_null=True)
    agreement = serializers.FloatField(allow_null=True, help_text="The share of others' answers that match theirs.")


class AgreementSerializer(Serializer):
    samples = serializers.IntegerField(help_text="Those that more than one person answered.")
    alpha = serializers.FloatField(allow_null=True, help_text="Krippendorff's alpha.")
    people = PersonSerializer(many=True)


def _with_opinions(view: PoolView, samples: Sequence[Sample]) -> list[dict[str, Any]]:
    said, found = reviewing.opinions(samples), shown(view.pool, samples, view.origin)
    return [{**item, "opinions": [opinion._asdict() for opinion in said[item["id"]]]} for item in found]


class Review(Submitting):
    roles = {"GET": Role.REVIEWER, "POST": Role.REVIEWER}

    @extend_schema(operation_id="review_list", parameters=[PageQuery], responses=page_of(DisputedSerializer))
    def get(self, request: Request, slug: str) -> Response:
        """The samples with no majority, and those that someone was unsure of."""
        # As a subquery, or SQLite reads the whole pool in order of id.
        disputed = self.pool.samples.filter(status=Sample.Status.REVIEW).values("pk")
        return self.page(Sample.objects.filter(pk__in=disputed), partial(_with_opinions, self))

    @describe_submission
    def post(self, request: Request, slug: str) -> Response:
        """Decide any samples. A decision stands against all other labels until it is undone or decided again."""
        return self.take_rows(via=Via.REVIEW)


class Suspects(PoolView):
    roles = {"GET": Role.REVIEWER}

    @extend_schema(operation_id="suspects_list", parameters=[PageQuery], responses=page_of(SuspectSerializer))
    def get(self, request: Request, slug: str) -> Response:
        """Labels that may be wrong, most doubtful first. Decide them as any review."""
        return self.page(reviewing.suspects(self.pool).select_related("sample", "label", "instead"), self._described)

    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request, slug: str) -> Response:
        """Look for mistakes among the labels."""
        return Response(JobSerializer(control.ask_once("find-mistakes", pool=self.pool)).data, status=202)

    def _described(self, suspects: Sequence[Suspect]) -> list[dict[str, Any]]:
        samples = _with_opinions(self, [suspect.sample for suspect in suspects])
        return [
            {
                **sample,
                "label": suspect.label.name,
                "class_id": suspect.label_id,
                "instead": suspect.instead.name,
                "instead_id": suspect.instead_id,
                "score": suspect.score,
            }
            for sample, suspect in zip(samples, suspects, strict=True)
        ]


class Agreement(PoolView):
    roles = {"GET": Role.REVIEWER}

    @extend_schema(responses=AgreementSerializer)
    def get(self, request: Request, slug: str) -> Response:
        """Each person's output, and how far people agree."""
        agreed = agreement.in_pool(self.pool)
        people = [vars(person) for person in progress.people(self.pool, agreed)]
        return Response({"samples": agreed.samples, "alpha": agreed.alpha, "people": people})
