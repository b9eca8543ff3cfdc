"""A look at a table of samples before it is added, for choosing its columns."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from al_engine.errors import InputError
from al_engine.io.columns import Columns
from al_engine.io.records import SampleTable
from al_engine.io.texts import storable
from pickwise.api.base import Serializer
from pickwise.api.multipart import UploadView
from pickwise.pools import columns, kinds

ROWS_SHOWN = 5
CHARACTERS_SHOWN = 200


class TableFile(Serializer):
    file = serializers.FileField()


class ColumnSerializer(Serializer):
    name = serializers.CharField()
    use = serializers.ChoiceField(["id", "text", "label", "feature", "metadata", "none"], help_text="A guess.")
    cells = serializers.ListField(child=serializers.CharField(allow_blank=True), help_text="The starts of the first.")
    repeats = serializers.BooleanField(help_text="Whether some of its first 1,000 cells are the same, or empty.")


class PreviewSerializer(Serializer):
    columns = ColumnSerializer(many=True)
    features_settled = serializers.BooleanField(help_text="Whether an earlier table gave the pool its features.")


class Preview(UploadView):
    @extend_schema(request={"multipart/form-data": TableFile}, responses=PreviewSerializer)
    def post(self, request: Request, slug: str) -> Response:
        """The columns of a table of texts or rows, with what each seems to be for. Nothing is added."""
        if kinds.of(self.pool).in_files:
            raise InputError("This is a pool of images, whose samples are files and not rows of a table.")
        table, usual = SampleTable(self.body(TableFile)["file"].content()), columns.usual(self.pool)
        names, top = table.header.names, table.header.top
        layout = table.layout(self.pool.kind, Columns(), usual)
        # A guess that the person will see can be bolder than a command's.
        likely = [place for place in table.header.likely_labels() if place in layout.metadata.values()]
        if layout.label is None and likely:
            layout = table.layout(self.pool.kind, Columns(label=names[likely[0]]), usual)
        uses: dict[int | None, str] = {layout.id: "id", layout.text: "text", layout.label: "label"}
        for use, places in (("feature", layout.features), ("metadata", layout.metadata)):
            uses.update((place, use) for place in places.values())
        described = [
            {
                "name": name,
                "use": uses.get(place, "none"),
                "cells": [storable(row.cells[place][:CHARACTERS_SHOWN]) for row in top[:ROWS_SHOWN]],
                "repeats": len({row.cells[place].strip() for row in top} - {""}) < len(top),
            }
            for place, name in enumerate(names)
        ]
        return Response({"columns": described, "features_settled": bool(usual.features)})
