"""The page: self-contained, with names as text, and drawn by a real browser where there is one."""

import re
import shutil
from html.parser import HTMLParser

import pytest
from made_reports import (
    AUGMENT,
    BACKWARD,
    FIXTURE,
    LOADER,
    UPLOAD,
    after_warm_up,
    make_report,
    slow_loader,
    write_reports,
)

MARKUP = '"><script>document.title=1</script><img src=x>&amp;'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def page_file(feedshim, tmp_path):
    loader = LOADER._replace(where=MARKUP + ":31", library="<u>")
    names = {"host": MARKUP, "script": MARKUP, "program": MARKUP}
    function = {"where": loader.where, "name": "<u>f", "idle_s": 1}
    slow = {"loaders": slow_loader(loader, 6), "host_functions": [function]}
    ranks = [make_report(0, {BACKWARD: 6}, **names), make_report(1, {loader: 6}, **names, **slow)]
    feedshim("report", "--html", tmp_path / "job.html", write_reports(tmp_path / "job", ranks))
    return tmp_path / "job.html"


def check(page):
    assert not {"script", "img", "link", "u"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert page.tags.count("svg") == 3
    for text in ("Straggler rank 1", MARKUP + ":31", BACKWARD.where, "<u>f"):
        assert text in page.text
    for text in ("60.0 ms of each 100 ms step", "only 2 workers", "num_workers=7", "about 2.5x"):
        assert text in page.text


@pytest.mark.sanitize
def test_page_is_self_contained_and_names_stay_text(page_file):
    check(Page(page_file.read_text()))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_browser_builds_the_same_page(launch, page_file, tmp_path):
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'profile'}", *offline]
    result = launch(["chromium", *flags, "--dump-dom", page_file.as_uri()], shim=False, timeout=120)
    check(Page(result.stdout))


def test_lines_are_sorted_by_steady_idle_time_and_the_step_is_a_bar(feedshim, tmp_path):
    steady = make_report(None, {LOADER: 6, UPLOAD: 1})
    loaders = [each | {"steady": each} for each in slow_loader(LOADER, 6)]
    report = after_warm_up(steady, {AUGMENT: 30}) | {"loaders": loaders}
    feedshim("report", "--html", tmp_path / "page.html", write_reports(tmp_path / "job", [report]))
    html = (tmp_path / "page.html").read_text()
    lines = html[html.index("<h2>Lines") :]
    assert lines.index(LOADER.where) < lines.index(UPLOAD.where) < lines.index(AUGMENT.where)
    bar = re.findall(r'<b class="(\w+)"[^>]*flex:([\d.]+)', html)
    assert bar == [("gpu", "300.0"), ("loader", "600.0"), ("copies", "100.0")]


def test_a_report_is_not_overwritten_by_the_page(feedshim, tmp_path):
    first = shutil.copy(FIXTURE, tmp_path)
    assert "would overwrite" in feedshim("report", "--html", first, FIXTURE, status=2).stderr
    assert (tmp_path / FIXTURE.name).read_bytes() == FIXTURE.read_bytes()


def test_a_full_disk_is_an_error(feedshim):
    assert "No space left" in feedshim("report", "--html", "/dev/full", FIXTURE, status=2).stderr
