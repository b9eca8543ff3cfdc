from urllib.parse import quote

from pickwise.pools.models import Pool, Sample


def image_url(pool: Pool, sample: Sample) -> str:
    # The digest keeps a browser's cache from showing the image that had this id in another installation.
    # Written out, as `reverse` would take a large share of the time of a page of thumbnails.
    return f"/api/v1/pools/{quote(pool.slug)}/samples/{sample.pk}/image/?v={sample.digest[:12]}"
