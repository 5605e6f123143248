"""What `auto` decides on a simulated machine. The keys are those of Script in the cases."""

import pytest
from dataloader_support import IS_LONG

SLOW = {"fetch": 420, "step": 30}
CHEAP = {"fetch": 0.1, "step": 5, "is_random": False}

SCRIPTS = {
    "out of cores": {"fetch": 300, "step": 27},
    "the GPU sets the pace": {"fetch": 800, "step": 25, "gpu": 95, "workers": 4},
    "workers keep their ids": {"fetch": 200, "step": 26, "workers": 4, "unit": 4},
    "hyperthreads": {"fetch": 200, "step": 22, "workers": 4, "crowding": 0.8},
    "each worker slows the loop": {"fetch": 190, "step": 20, "workers": 4, "burden": 0.04},
    "short steps": {"fetch": 20, "step": 9, "workers": 2},
    "noisy steps": {"fetch": 120, "step": 25, "noise": 0.4},
    "the step gets shorter": {"fetch": 120, "step": 150, "later": {"step": 15}},
    "the fetch gets shorter": {"fetch": 300, "step": 20, "burden": 0.04, "later": {"fetch": 30}},
}
# The least and most workers that would be right.
COUNTS = {
    "takes no more than it needs": (SLOW | {"fetch": 120}, 4, 7),
    "does not grow while the loop never waits": (SLOW | {"fetch": 15}, 1, 1),
    "stays within its share of the cores": (SLOW | {"cpus": 4}, 3, 4),
    "exceeds the cores for storage": (SLOW | {"cpus": 4, "storage": 0.9}, 14, 16),
    "gives back workers that do not help": (SLOW | {"parallel": 1, "seconds": 170}, 1, 2),
    "gives back workers when the step grows": (
        SLOW | {"later": {"step": 200}, "seconds": 30},
        3,
        5,
    ),
    "stays within free memory": (SLOW | {"spare_gib": 5.5}, 4, 5),
    "shares the cores with another loader": (SLOW | {"rival_cores": 8}, 7, 8),
    "keeps the script's workers": (SLOW | {"cpus": 2, "workers": 6, "spare_gib": 1}, 6, 6),
    "starts few for short epochs": ({"fetch": 18, "step": 8, "workers": 8, "epoch": 22}, 3, 4),
    "obeys a number": (SLOW | {"fixed": 3}, 3, 3),
    "obeys a number for cheap batches": (CHEAP | {"fixed": 3, "seconds": 1}, 3, 3),
    "keeps a worker for cheap random batches": (CHEAP | {"is_random": True, "seconds": 1}, 1, 1),
    "outlasts a slow start": (CHEAP | {"fetch": 8, "step": 400, "later": {"step": 3}}, 3, 5),
}
REASONS = {
    "too little for a worker": CHEAP,
    "epochs are too short": CHEAP | {"fetch": 5, "epoch": 4},
    "memory ran short": SLOW | {"spare_gib": 0.5},
}


@pytest.fixture(scope="module")
def ratios(cases):
    table = {name: row | {"seeds": 40 if IS_LONG else 2} for name, row in SCRIPTS.items()}
    return cases.run("workers_tuner.each", "against_fixed", table, timeout=600).result


@pytest.fixture(scope="module")
def decisions(cases):
    table = {name: row[0] for name, row in COUNTS.items()} | REASONS
    return cases.run("workers_tuner.each", "count", table).result


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_step_is_near_the_best_fixed_counts_after_3_s_and_later(ratios, name):
    early, late = ratios[name]
    assert early < 1.2  # over so few steps, their noise is much of that
    assert late < 1.1


@pytest.mark.parametrize("name", COUNTS)
def test_the_count(decisions, name):
    _, least, most = COUNTS[name]
    assert least <= decisions[name] <= most


@pytest.mark.parametrize("reason", REASONS)
def test_it_gives_up(decisions, reason):
    assert reason in decisions[reason]
