import random

import pytest

from tests.fuzz.mutations import mutated_bytes
from tests.fuzz.readers import READERS


@pytest.mark.parametrize("reader", READERS)
def test_a_seeded_sample(reader):
    holds, seeds = READERS[reader]
    rng = random.Random(0)
    for seed in seeds():
        holds(seed)
        for _ in range(200):
            holds(mutated_bytes(seed, rng))
