from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage

from al_engine.errors import InputError
from al_engine.io.sources import is_archive
from pickwise.exchange import labels, metadata, reports, samples, uploads
from pickwise.exchange.models import Import
from pickwise.jobs.registry import job
from pickwise.jobs.running import Attempt


@job("import", queue="files", title="Import")
def run_import(attempt: Attempt, *, report_id: int, path: str = "", **options: Any) -> dict[str, Any]:
    report = Import.objects.get(pk=report_id)
    # After a crash it starts over, and finds that what went in the first time is known.
    report.notes.all().delete()
    report.parts.all().delete()
    Import.objects.filter(pk=report_id).update(counts={})
    source, within = uploads.server_path(path) if path else (Path(default_storage.path(report.upload)), None)
    options |= {"report": report, "source": source, "progress": attempt.progress}
    try:
        if report.kind == Import.Kind.METADATA:
            metadata.attach_file(**options)
        elif report.kind == Import.Kind.LABELS:
            labels.ingest_file(within=within, **options)
        elif path or is_archive(source):
            samples.add_path(within=within, **options)
        else:
            raise InputError(f"{report.name} is not a zip or tar archive, or is damaged.")
    finally:
        if attempt.row.exists():
            uploads.discard_upload(report)
    return {"import": report.pk, **reports.counts(report)}
