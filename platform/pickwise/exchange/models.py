from datetime import timedelta

from django.db import models
from django.utils import timezone

from pickwise.accounts.models import User
from pickwise.jobs.models import Job
from pickwise.pools.models import Pool

# A command that was killed can't say so, but its report stops changing.
SILENT_FOR = timedelta(minutes=10)


class Import(models.Model):
    """The report of one import. Write it through `exchange.reports`."""

    class Kind(models.TextChoices):
        SAMPLES = "samples"
        LABELS = "labels"
        METADATA = "metadata"

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="imports")
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", db_index=False)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    # The labels and metadata that come with samples have reports of their own.
    parent = models.ForeignKey("self", models.CASCADE, null=True, related_name="parts")
    kind = models.CharField(max_length=10, choices=Kind)
    name = models.CharField(max_length=200)
    dry_run = models.BooleanField(default=False)
    # The name in storage of an uploaded file, until its job is over.
    upload = models.CharField(max_length=200, blank=True)
    # What each column of a table of samples was taken for.
    remark = models.TextField(blank=True)
    # For a table without ids: what knows it again, and the name that its rows were numbered under.
    fingerprint = models.CharField(max_length=64, blank=True)
    keyed_as = models.CharField(max_length=250, blank=True)
    counts = models.JSONField(default=dict)
    finished = models.BooleanField(default=False)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> str:
        """One of a job's states."""
        if self.job:
            return self.job.state
        if self.finished:
            return Job.State.FAILED if self.error else Job.State.DONE
        return Job.State.CANCELLED if self.updated_at < timezone.now() - SILENT_FOR else Job.State.RUNNING

    @property
    def reason(self) -> str:
        """Why it stopped early, if it did."""
        return self.error or (self.job.error if self.job else "")


class Note(models.Model):
    """What became of one file or row, where that is worth telling."""

    report = models.ForeignKey(Import, models.CASCADE, related_name="notes")
    outcome = models.CharField(max_length=20)
    place = models.TextField(blank=True)
    key = models.TextField(blank=True)
    text = models.TextField()

    def __str__(self) -> str:
        return ": ".join(part for part in (self.place, self.key, self.text) if part)
