import json
import tomllib

import pytest

from latticebench.suites import built_in


@pytest.mark.slow
def test_every_claim_of_the_papers_passes(cli):
    done = cli("suite", "papers", "--json")
    summary = json.loads(done.stdout)
    jobs = tomllib.loads(built_in()["papers"].read_text("utf-8"))["jobs"]
    stated = {claim["text"] for job in jobs for claim in job["claims"]}
    assert {row["claim"] for row in summary["claims"]} == stated
    assert [row for row in summary["claims"] if row["status"] != "pass"] == []
    assert (summary["finished"], summary["status"], done.returncode) == (True, "pass", 0)
