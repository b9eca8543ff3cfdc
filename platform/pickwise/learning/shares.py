"""Each class's share of a pool, from its labels and its audit samples. Imports no torch."""

from collections.abc import Mapping
from dataclasses import dataclass

from al_engine.assurance import estimates
from al_engine.assurance.estimates import Share
from pickwise.labeling import progress
from pickwise.labeling.evidence import Evidence

# With no more than this left, counting the labels says more than any random sample could.
MAX_UNLABELLED = 0.02
# How sure the audit must be, over all classes, that the counts are off before they are passed over.
CONTRADICTION = 0.999


@dataclass(frozen=True)
class ClassShare:
    name: str
    share: Share


def of_pool(evidence: Evidence, audited: Mapping[int, int], unknown: int) -> tuple[list[ClassShare], bool]:
    """Largest first, and whether they are counted. `audited` tallies the audit's labels, if it has enough."""
    counts, answers = progress.of_pool(evidence.pool), sum(audited.values())
    total, labelled = counts.usable, counts.by_class
    nearly_all = 0 < counts.labelled >= (1 - MAX_UNLABELLED) * total
    if not (answers or nearly_all):
        return [], False
    doubted, present = evidence.doubted_by_class() if answers else {}, {*labelled, *audited}

    def estimated(pk: int, confidence: float = 0.95) -> Share:
        return estimates.share(audited.get(pk, 0), answers, unknown, confidence)

    def possible(sure: Mapping[int, int]) -> dict[int, tuple[float, float]]:
        rest = total - sum(sure.values())
        return {pk: (sure.get(pk, 0) / total, (sure.get(pk, 0) + rest) / total) for pk in present}

    shares = {
        pk: Share(labelled.get(pk, 0) / max(counts.labelled, 1), *ends) for pk, ends in possible(labelled).items()
    }
    # Labels that were confirmed in bulk may only repeat the model's mistakes.
    level = 1 - (1 - CONTRADICTION) / len(present)
    counted = nearly_all and not (doubted and any(not shares[pk].overlaps(estimated(pk, level)) for pk in present))
    if not counted:
        sure = {pk: n - doubted.get(pk, 0) for pk, n in labelled.items() if not evidence.classes.by_id[pk].retired}
        shares = {pk: estimated(pk).within(*ends) for pk, ends in possible(sure).items()}
    found = [ClassShare(evidence.classes.by_id[pk].name, share) for pk, share in shares.items()]
    return sorted(found, key=lambda each: (-each.share.value, each.name)), counted
