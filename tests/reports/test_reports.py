import csv
import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import latticebench
from latticebench import BackendError, InputError
from latticebench.cli.run import print_result
from latticebench.cli.suite import print_suite
from latticebench.results.result import save
from latticebench.results.tables import as_csv, digest, read_table, text_columns

FIXTURE = Path(__file__).parents[1] / "reference" / "format-1"
HOSTILE = '=1+1</pre><img src=x onerror="document.title=1"><script>alert(1)</script>[red]\x1b[2J{{7*7}}'
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture
def hostile(toy, suite_file, tmp_path):
    text = json.dumps(HOSTILE)
    path = suite_file(f"""
        title = {text}
        description = {text}
        [[jobs]]
        name = {text}
        task = "toy"
        params.text = {text}
        grid.mishap = ["", "raise"]
        claims = [{{ text = {text}, paper = {text}, table = "rows", column = "text", equals = {text} }}]
    """)
    return latticebench.suite(path, backend=["numpy", "numba"], out=tmp_path / "out")


def test_names_stay_text_in_the_terminal_and_in_csv(hostile, capsys):
    result = hostile.result_of(hostile.jobs[0])
    print_suite(hostile)
    print_result(result)
    shown = capsys.readouterr().out
    assert "\x1b" not in shown + str(InputError(HOSTILE))
    assert "[red]?[2J" in shown
    assert result.tables["rows"].text[0] == HOSTILE
    for path in [*hostile.folder.glob("*.csv"), result.folder / "rows.csv"]:
        cells = [cell for row in csv.reader(path.read_text().splitlines()) for cell in row]
        assert any(cell.startswith("'=1+1") for cell in cells)
        assert not any(cell.startswith("=") for cell in cells)


@given(st.lists(st.text("=+-@' \t\r\n,\"aNA01", min_size=1), min_size=1, max_size=4))
def test_any_text_returns_from_a_table_and_never_starts_a_formula(tmp_path_factory, texts):
    table = pd.DataFrame({"=name": texts, "value": -1.5})
    (path := tmp_path_factory.getbasetemp() / "text.csv").write_bytes(as_csv(table))
    assert read_table(path, digest(path), text_columns(table)).equals(table)
    with path.open(newline="") as file:
        assert not any(name.strip().startswith(tuple("=+-@")) for name, _ in csv.reader(file))


def test_a_table_cannot_be_named_out_of_its_folder(toy, tmp_path):
    result = latticebench.run("toy")
    with pytest.raises(BackendError, match="cannot be the name of a file"):
        save(replace(result, tables={"../rows": result.tables["rows"]}), tmp_path)


def test_the_pages_are_whole_and_inert_in_a_browser(hostile, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    job = hostile.result_of(hostile.jobs[0])
    (notebook := tmp_path / "notebook.html").write_text(job._repr_html_() + hostile._repr_html_())
    pages = {
        latticebench.report(FIXTURE, out=tmp_path / "fixture.html"): 3,
        hostile.folder / "report.html": 0,
        latticebench.report(job.folder): 0,
        notebook: 0,
    }
    with (
        sync_playwright() as driver,
        driver.chromium.launch(executable_path=chromium, args=OFFLINE) as browser,
    ):
        page, requests = browser.new_page(offline=True), []
        page.on("request", lambda request: requests.append(request.url))
        for path, figures in pages.items():
            page.goto(path.as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
            assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * figures
            assert page.locator("script").count() == 0
            assert figures or HOSTILE.replace("\x1b", "?") in page.inner_text("body")
            for width in 1400, 360:
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") <= width
            if figures:
                headings = page.locator("h2").all_inner_texts()
                assert headings[:3] == ["Verdicts", "Backend agreement and speed", "Results"]
                assert headings[3:] == ["Parameters", "Environment", "To reproduce"]
                assert "Fourier modes" in page.locator("figcaption").nth(1).inner_text()
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri() for path in pages]


def test_a_result_is_shown_though_its_task_is_not_installed(toy, tmp_path, cli):
    latticebench.run("toy", out=tmp_path / "out")
    assert cli("report", "out").returncode == 0
    assert "latticebench run toy" in (tmp_path / "out" / "report.html").read_text()


def test_a_report_replaces_only_a_report(toy, tmp_path):
    out = latticebench.run("toy", out=tmp_path / "out").folder
    assert latticebench.report(out) == latticebench.report(out / "result.json")
    latticebench.run("toy", out=out, seed=1, overwrite=True)
    assert not (out / "report.html").exists()
    (out / "report.html").write_text("mine")
    latticebench.run("toy", out=out, seed=2, overwrite=True)
    with pytest.raises(InputError, match="is not a report"):
        latticebench.report(out)
    assert (out / "report.html").read_text() == "mine"
    with pytest.raises(InputError, match=r"such as .*out"):
        latticebench.report(tmp_path)


@pytest.mark.parametrize("change", [{"format": 2}, {"jobs": 3}, {"jobs": [{"job": "x"}]}])
def test_a_damaged_suite_summary_is_named(tmp_path, change):
    (tmp_path / "suite.json").write_text(
        json.dumps(json.loads((FIXTURE / "suite.json").read_text()) | change)
    )
    with pytest.raises(InputError, match=r"cannot read .*suite\.json"):
        latticebench.report(tmp_path)


def test_a_notebook_shows_figures_and_the_command_repeats_the_run(cli):
    options = {"size": 4, "temperature": (2, 3), "coupling": -1, "samples": 200, "no_configurations": True}
    result = latticebench.run("sample", seed=3, **options)
    assert re.search(
        r'<img src="data:image/png;base64,iVBOR.*Table observables', result._repr_html_(), re.DOTALL
    )
    assert json.loads(cli(*shlex.split(result.command)[1:], "--json").stdout)["request"] == result.request


def test_the_terminal_and_the_page_show_the_results_own_headline(toy, capsys):
    result = replace(latticebench.run("toy"), headline={"rows": ["mean", "point"]})
    print_result(result)
    printed = capsys.readouterr().out.splitlines()
    assert ["mean", "point"] in [line.split() for line in printed]
    assert re.findall(r'<th scope="col">(\w+)', result._repr_html_()) == ["mean", "point"]


def test_an_agreement_is_one_short_verdict_with_its_detail_folded_away(tmp_path):
    page = latticebench.report(FIXTURE, out=tmp_path / "page.html").read_text()
    (cell,) = re.findall(r'<td data-label="Agreement"><details>(.*?)</details>', page, re.DOTALL)
    verdict, detail = re.sub(r"</?span[^>]*>", "", cell).split("</summary>")
    assert (verdict, detail.strip()) == ("<summary>identical", "Against numpy: every output is the same.")
