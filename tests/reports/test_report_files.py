"""Reports as people pass them on, and files that are not reports."""

import contextlib
import json
import os
import pty

import pytest
from made_reports import FIXTURE, LOADER, RELEASED, make_report, write_reports

pytestmark = pytest.mark.sanitize

TEXT = FIXTURE.read_text()
REPORT = json.loads(TEXT)
JUDGED_ANEW = {"version", "diagnosis", "effect", "next_steps"}


def changed(**members):
    return json.dumps(REPORT | members).encode()


def with_unknown_keys(value):
    if isinstance(value, dict):
        return {"note": [1, {}]} | {key: with_unknown_keys(item) for key, item in value.items()}
    return list(map(with_unknown_keys, value)) if isinstance(value, list) else value


def contains(whole, part):
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], item) for key, item in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.name)
def test_a_released_report_opens_with_every_value_kept(merged, screen, path):
    saved, again = json.loads(path.read_text()), merged(path)
    assert saved["engine"]["aliased"]["count"] > 0
    for report in saved, again:
        for key in "sites", "host_functions":  # these are in no promised order
            report.get(key, []).sort(key=str)
    for key in saved.keys() - JUDGED_ANEW:
        assert contains(again[key], saved[key]), key
    assert saved.keys() <= again.keys()
    for key in saved.keys() & {"diagnosis", "effect"}:
        assert saved[key].keys() <= again[key].keys(), key
    judged = saved.get("steady", saved)
    assert f"GPU idle {judged['idle_s'] / judged['window_s']:.0%}" in screen(path)


SAME = {
    "pretty": json.dumps(REPORT, indent=4).encode(),
    "reordered": json.dumps(REPORT, sort_keys=True).encode(),
    "bom_crlf": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf16": TEXT.encode("utf-16"),
    "unknown_keys": json.dumps(with_unknown_keys(REPORT)).encode(),
    "integers_as_reals": json.dumps(json.loads(TEXT, parse_int=float)).encode(),
}


@pytest.mark.parametrize("form", SAME)
def test_other_forms_read_the_same(merged, tmp_path, form):
    (tmp_path / "r.json").write_bytes(SAME[form])
    assert merged(tmp_path / "r.json") == merged(FIXTURE)


@pytest.mark.parametrize("name", ["-x.json", "a b (1).JSON", "%s%n\n.json", "\udcff.json"])
def test_odd_file_names(feedshim, screen, tmp_path, name):
    (tmp_path / name).write_text(TEXT)
    assert feedshim("report", "--", name, cwd=tmp_path).stdout == screen(FIXTURE)
    assert screen(tmp_path) == screen(FIXTURE)


def test_report_from_a_pipe(feedshim, screen):
    assert feedshim("report", "/dev/stdin", input=TEXT).stdout == screen(FIXTURE)


BAD = {
    "empty": (b"", "empty"),
    "cut_in_a_key": (TEXT[: TEXT.index("window_s") + 3].encode(), "truncated"),
    "cut_in_a_word": (b'{"schema": 1, "complete": tr', "truncated"),
    "cut_in_a_number": (b'{"schema": 1, "window_s": 1.', "truncated"),
    "cut_at_the_end": (TEXT.rstrip()[:-1].encode(), "truncated"),
    "text": (b"feedshim: GPU idle 2%\n", "not valid JSON"),
    "binary": (bytes(range(256)), "not valid JSON"),
    "foreign": (b'{"name": "x"}', "not a feedshim report"),
    "foreign_with_schema": (b'{"schema": 1}', 'lacks "pid"'),
    "list": (b"[1]", "not a feedshim report"),
    "trace": (b'{"traceEvents": []}', "trace"),
    "newer": (changed(schema=2), "schema 2 is newer"),
    "schema_quoted": (changed(schema="1"), "must be a number, not a string"),
    "nested": (b"[" * 100000, "nested too deeply"),
    "negative": (changed(window_s=-1), '"window_s" must be'),
    "quoted": (changed(idle_by_cause={"upload": "1"}), '"idle_by_cause.upload" must be'),
    "fraction": (changed(rank=0.5), '"rank" must be'),
    "cause": (changed(gaps=[{"cause": "x"}]), '"gaps.cause" must be'),
    "bins": (changed(timeline={"idle_s": {"upload": [0] * 129}}), "timeline.idle_s.upload"),
    "no_process": (changed(process_count=0), "process_count"),
}


@pytest.mark.parametrize("kind", BAD)
def test_bad_file_is_named_and_the_others_shown(feedshim, screen, tmp_path, kind):
    content, cause = BAD[kind]
    bad = tmp_path / "bad.json"
    bad.write_bytes(content)
    result = feedshim("report", bad, FIXTURE, status=1)
    assert result.stderr.startswith(f"feedshim: {bad}: ")
    assert cause in result.stderr.removeprefix(f"feedshim: {bad}: ")
    assert result.stdout == screen(FIXTURE)


def test_huge_files_are_refused(feedshim, tmp_path):
    huge = tmp_path / "huge.json"
    huge.touch()
    os.truncate(huge, 32 * 2**20 + 1)
    assert "larger than 32 MiB" in feedshim("report", huge, status=2).stderr
    assert "larger than 32 MiB" in feedshim("report", "/dev/zero", status=2).stderr


def test_nothing_to_read(feedshim, tmp_path):
    assert "no reports" in feedshim("report", tmp_path, status=2).stderr
    assert "gone: No such file" in feedshim("report", tmp_path / "gone", status=2).stderr


def test_folder_search_passes_over_pipes_loops_and_other_files(merged, tmp_path):
    write_reports(tmp_path / "node0", [make_report(0, {})])
    write_reports(tmp_path / "node1", [make_report(1, {})])
    os.mkfifo(tmp_path / "pipe.json")
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "0.json.tmp").write_text("{")
    (tmp_path / "._0.json").write_bytes(b"\0\5")
    assert merged(tmp_path)["process_count"] == 2


@pytest.mark.parametrize("count", [1, 2])
def test_names_stay_text_on_the_terminal(screen, tmp_path, count):
    name = "\x1b[2J\x9b\u202e\n%s"
    place = LOADER._replace(where=name)
    ranks = [make_report(rank, {place: 5}, host=name, script=name) for rank in range(count)]
    assert "?[2J???%s" in screen(write_reports(tmp_path, ranks))


@pytest.mark.parametrize(
    ("env", "coloured"),
    [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour_on_a_terminal(feedshim, env, coloured):
    reader, writer = pty.openpty()
    feedshim("report", FIXTURE, stdout=writer, env={"TERM": "xterm"} | env)
    os.close(writer)
    with contextlib.closing(os.fdopen(reader, "rb", buffering=0)) as terminal:
        assert terminal.read(64).startswith(b"\x1b[" if coloured else b"feedshim: ")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "name a report"), (["--jsn", "x"], "'--jsn'"), (["x", "--html"], "needs a value")],
)
def test_usage_errors(feedshim, arguments, message):
    assert message in feedshim("report", *arguments, status=2).stderr


def keys_of(value):
    if isinstance(value, dict):
        return set(value) | keys_of(list(value.values()))
    return set().union(*map(keys_of, value)) if isinstance(value, list) else set()


def test_every_json_key_is_documented(merged):
    manual = (FIXTURE.parents[2] / "docs" / "json.md").read_text()
    keys = keys_of([merged(path) for path in RELEASED])
    assert {key for key in keys if f"`{key}`" not in manual} == set()


def test_a_job_names_its_stalled_rank_and_not_one_that_has_ended(merged, screen, tmp_path):
    ranks = [
        make_report(0, {}, now={"quiet_s": 500}),
        make_report(1, {}, complete=False, now={"quiet_s": 90, "where": "/work/train.py:7"}),
        make_report(2, {}, complete=False),
    ]
    folder = write_reports(tmp_path, ranks)
    assert "The GPU of rank 1 has had no work for 90.0 s at train.py:7" in screen(folder)
    assert merged(folder)["now"]["quiet_s"] == 90
