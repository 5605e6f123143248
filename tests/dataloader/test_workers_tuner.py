"""What `auto` decides, from made-up measurements."""

import pytest

SLOW = {"cpus": 16, "fetch": 420, "step": 30}
CHEAP = {"cpus": 16, "fetch": 0.1, "step": 5}

# The settings of cases/workers_tuner.py, and the least and most workers that would be right.
COUNTS = {
    "takes the cores that it needs": (SLOW, 14, 16),
    "takes no more than it needs": (SLOW | {"fetch": 120}, 4, 6),
    "does not grow while the loop never waits": (SLOW | {"fetch": 20}, 1, 1),
    "stays within its share of the cores": (SLOW | {"cpus": 4}, 3, 4),
    "exceeds the cores for storage": (SLOW | {"cpus": 4, "cpu": 40, "parallel": 99}, 14, 16),
    "gives back workers that do not help": (SLOW | {"parallel": 1}, 1, 2),
    "stays within free memory": (SLOW | {"spare_gib": 5.5}, 4, 5),
    "shares the cores among loaders": (SLOW | {"fetch": 900, "loaders": 2}, 12, 17),
    "keeps the script's workers": (SLOW | {"cpus": 2, "script": 6, "spare_gib": 1}, 6, 6),
    "obeys a number": (SLOW | {"fixed": 3}, 3, 3),
    "obeys a number for cheap batches": (CHEAP | {"fixed": 3}, 3, 3),
    "keeps a worker for cheap random batches": (CHEAP | {"is_random": True}, 1, 1),
}
REASONS = {
    "too little for a worker": CHEAP,
    "takes only 1.5 ms": CHEAP | {"fetch": 1.5, "step": 70},
    "takes only 0.4 ms": CHEAP | {"fetch": 0.4, "step": 1.5},
    "takes only 0.5 ms": CHEAP | {"fetch": 0.4, "step": 1.5, "cold": 2},
    "memory ran short": SLOW | {"spare_gib": 0.5},
}


@pytest.fixture(scope="module")
def decisions(cases):
    table = {name: row[0] for name, row in COUNTS.items()} | REASONS
    return cases.run("workers_tuner.each", "counts", table).result


@pytest.mark.parametrize("name", COUNTS)
def test_the_count_within_5_s_later_and_in_the_next_epoch(decisions, name):
    _, least, most = COUNTS[name]
    early, late, next_epoch = decisions[name]
    assert least <= late == next_epoch <= most
    assert least <= early


@pytest.mark.parametrize("reason", REASONS)
def test_it_gives_up(decisions, reason):
    assert reason in decisions[reason]


def test_epochs_that_do_not_pay_for_workers(cases):
    table = {"plain": {}, "random": {"is_random": True}, "script": {"script": 2}}
    result = cases.run("workers_tuner.each", "losing_epochs", table).result
    assert "epochs are too short" in result["plain"]
    assert result["random"] == result["script"] == "kept"
