"""Memory, events and contexts that reach beyond what the library can see."""

from functools import partial

from scenario_runner import (
    DEFERRED,
    DOWNLOADS,
    OVERLAPPED,
    UPLOADS,
    Case,
    Runner,
    parametrize,
    passed,
)

READ_LATE = {UPLOADS: 1, DEFERRED: 1, OVERLAPPED: 0}

OnFake = partial(Case, gpu=False)


def passed_then_staged(reason):
    return {passed("uploads", reason): 1, passed("downloads", reason): 1, UPLOADS: 1, DOWNLOADS: 1}


@parametrize(
    OnFake("opened_ipc_memory", passed_then_staged("peer_or_ipc")),
    OnFake("green_context_lives_and_ends", passed_then_staged("green_context")),
    OnFake("wait_for_own_event", {DEFERRED: 0, OVERLAPPED: 1}),
    OnFake("wait_for_exported_event", READ_LATE),
    OnFake("wait_for_opened_event", READ_LATE),
    OnFake("wait_for_external_semaphore", READ_LATE),
)
def test_library_holds_back(request, case):
    Runner(request).check(case)
