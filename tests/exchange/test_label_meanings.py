"""What a row's label means, whichever way it comes in."""

import pytest

from pickwise.cli.base import names
from tests.exchange.helpers import labels_of


@pytest.mark.parametrize(
    ("more", "reason"),
    [
        ({"source": "model"}, "never a label"),
        ({"source": " Model"}, "never a label"),
        ({"source": "human"}, "no field 'source'"),
        ({"confidence": 0.9}, "no field 'confidence'"),
        ({"anotator": None}, "no field 'anotator'"),
    ],
)
def test_the_api_takes_no_row_that_says_more_than_it_reads(pool, api, more, reason):
    rows = [{"key": "0.png", "label": "cat", **more}, {"key": "1.png", "label": "dog"}]
    reply = api.post("/api/v1/pools/pets/labels/", {"labels": rows}, "json").json()
    assert (reply["accepted"], reason in reply["rejected"][0]["reason"]) == (1, True)
    assert labels_of(pool) == {"1.png": "dog"}


def test_a_name_with_a_comma_goes_in_quotes():
    assert names('"neutral, mixed", positive,,5" disk ') == ["neutral, mixed", "positive", '5" disk']
