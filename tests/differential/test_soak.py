"""Many mixed copies leave memory, threads and descriptors flat."""

import json
import os

import pytest

LONG = bool(os.environ.get("DIFFERENTIAL_LONG"))
MIB = 1 << 20


@pytest.mark.both
def test_holdings_stay_flat(build, launch, on_gpu, tmp_path):
    report = tmp_path / "report.json"
    options = {"FEEDSHIM_THREADS": 2, "FEEDSHIM_MIN_COPY": 256, "FEEDSHIM_JSON": report}
    if on_gpu:
        limits = [8, 0, 60 if LONG else 4]
    else:
        limits = [4, 1_000_000 if LONG else 30_000, 0]
        options |= {"FEEDSHIM_POOL_SIZE": "1M", "FEEDSHIM_CHUNK_SIZE": "16K"}
    run = launch([build / "differential/soak", *limits], env=options, timeout=900 if LONG else 120)
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    early, late = map(json.loads, run.stdout.splitlines())

    assert late["copies"] > max(early["copies"], limits[1] - 1)
    # The library's pools may still be filling after the first quarter; a real driver's too.
    assert late["resident_bytes"] - early["resident_bytes"] <= (64 if on_gpu else 4) * MIB
    assert late["device_bytes"] - early["device_bytes"] <= (32 * MIB if on_gpu else 0)
    assert late["pinned_bytes"] <= MIB
    assert late["threads"] <= early["threads"]
    assert late["descriptors"] <= early["descriptors"]
    assert late["streams"] <= early["streams"] + limits[0]
    assert late["events"] <= early["events"] + 64
    totals = json.loads(report.read_text())
    assert totals["uploads"]["staged_count"] > 0
    assert totals["downloads"]["staged_count"] > 0
