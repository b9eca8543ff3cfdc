"""Deleting a sample for good, as it may hold personal data."""

import numpy as np
from django.core.files.storage import default_storage

from al_engine import features
from pickwise.accounts.models import User
from pickwise.jobs import queueing
from pickwise.labeling import log
from pickwise.labeling.models import Action, Via
from pickwise.learning import engine_files
from pickwise.learning.models import ModelVersion
from pickwise.pools import previews, samples
from pickwise.pools.locking import locked
from pickwise.pools.models import Erased, Pool, Sample
from pickwise.pools.signals import sample_erased


def erase_sample(*, pool: Pool, sample: Sample, user: User, via: Via) -> None:
    """The log keeps its events, with only the sample's id. Notes go, since they may describe it."""
    with locked(pool, even_archived=True):
        if not Sample.objects.filter(pk=sample.pk).delete()[0]:
            return
        sample.answers.all().delete()
        sample.leases.all().delete()
        sample.events.update(note="")
        pool.suspects.filter(sample=sample).delete()
        pool.erased.create(fingerprint=Erased.fingerprint_of(sample.key, sample.digest))
        log.note(pool, user, Action.DELETE, via, sample_id=sample.pk)
        samples.count_change(pool, -1)
        sample_erased.send(Sample, pool=pool, sample=sample)
        if sample.label_id:
            ModelVersion.objects.filter(pool=pool).update(stale=True)
        # The job runs after any training that is under way, which may still write this sample's features.
        queueing.enqueue("forget", pool_id=pool.pk, sample_id=sample.pk)
        file_is_shared = pool.samples.filter(digest=sample.digest, file=sample.file).exists()
    if sample.file and not file_is_shared:
        default_storage.delete(sample.file)
    previews.forget(pool, sample)
    features.forget(engine_files.folder(pool), np.array([sample.pk]))


def forget_features(pool: Pool, sample_id: int) -> None:
    features.forget(engine_files.fetch(pool, for_training=True), np.array([sample_id]))
    engine_files.publish(pool)
