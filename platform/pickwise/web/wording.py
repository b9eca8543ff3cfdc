"""The engine's choices, in plain words."""

from al_engine.config import STRATEGIES

_STRATEGIES = {
    "auto": "Automatic (recommended)",
    "random": "Random",
    "least-confident": "Least confident",
    "margin": "Margin: torn between two classes",
    "entropy": "Entropy: torn between many",
    "qbdc": "QBDC: a dropout committee disagrees",
    "bald": "BALD: most to learn",
    "badge": "BADGE: uncertain and varied",
    "coverage": "Coverage: uncertain and typical",
    "eer": "Expected error reduction",
}

CHOICES = {
    "strategies": [(name, _STRATEGIES.get(name, name)) for name in STRATEGIES],
    "symmetries": [
        ("none", "No, or I'm not sure", "Digits, letters, arrows"),
        ("mirror", "Yes, if mirrored", "Most photos: a cat facing left is still a cat"),
        ("any", "Yes, mirrored or turned any way", "Plankton, cells, aerial views"),
    ],
}
