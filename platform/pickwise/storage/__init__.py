"""The files that all machines share: a folder, or an S3 bucket."""

from typing import cast

from django.core.files.storage import default_storage

from pickwise.storage.base import SharedStorage

storage = cast(SharedStorage, default_storage)
