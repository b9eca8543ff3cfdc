"""Strategies: each scores every sample from its probabilities, then chooses a batch from the scores."""

from al_engine.selection import badge, committee, coverage, lookahead, uncertainty
from al_engine.selection.base import Strategy, at_random, best_distinct

COLD_START = Strategy(uncertainty.equal, coverage.choose, "It is typical of samples unlike any labelled so far.")
REGISTRY = {
    "random": Strategy(uncertainty.equal, at_random, "It was drawn at random."),
    "least-confident": Strategy(uncertainty.least_confident, best_distinct, "The model has no confident guess."),
    "margin": Strategy(uncertainty.margin, best_distinct, "The model is torn between two classes."),
    "entropy": Strategy(uncertainty.entropy, best_distinct, "The model finds several classes likely."),
    "qbdc": Strategy(committee.dissent, best_distinct, "A committee of networks can't agree on it.", committee=True),
    "bald": Strategy(committee.information, best_distinct, "Its label would tell the model most.", committee=True),
    "badge": Strategy(badge.gradient_size, badge.choose, "Its label would change the model in a new way."),
    "coverage": Strategy(coverage.doubt, coverage.choose, "It is typical of samples that the model is unsure of."),
    "eer": Strategy(uncertainty.margin, lookahead.choose, "Its label should put the most other samples right."),
}
AUTO = "coverage"
# A model is often sure of a class that it has never seen, so doubt alone would be slow to find it.
EXPLORING_LABELS = 30


def resolve(name: str) -> str:
    return AUTO if name == "auto" else name


def strategy_for(name: str, *, labels: int, classes: int) -> Strategy:
    """The strategy of that name, once there are labels enough for it."""
    if name == "random":
        return REGISTRY[name]
    if classes < 2:
        return COLD_START
    return REGISTRY["coverage" if labels < EXPLORING_LABELS else name]
