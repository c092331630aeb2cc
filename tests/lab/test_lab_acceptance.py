"""The acceptance job, from a host list to the report, on real RDMA."""

import html
import json
import shutil

from verdicts import port_faults


def test_one_slow_and_one_cut_port(lab, repository):
    slow, cut = "node2/rxe0:1", "node3/rxe1:1"
    for node in lab.nodes:
        for rail in lab.rails:
            lab.shape(node, rail, 10 if (node, rail) == (2, 0) else 40)
    lab.wire("ip link set n3e2 nomaster")
    shutil.copytree(repository / "jobs", lab.folder / "jobs")
    job = "jobs/acceptance.sh --hosts 'node[1-3]' --management eth0 --out accepted --cross no --load 2s"
    job += " -- --iters 16 --size 32K"
    all_pairs = lab.folder / "accepted" / "all-pairs.h5"
    run = lab.end(lab.start("on", 1, f"FABSCOPE=/run/fabscope {lab.exports()} {job}"), all_pairs, timeout=600)
    assert run.status == 1, run
    findings = json.loads((lab.folder / "accepted" / "verdict.json").read_text())["findings"]
    assert [(one["subjects"], one["symptom"]) for one in findings] == [([cut], "dead"), ([slow], "slow")], run
    assert findings[1]["direction"] == "rx"
    page = html.unescape((lab.folder / "accepted" / "report.html").read_text())
    assert all(one["advice"][:20] in page for one in findings)

    # One sweep is enough to name both, and the cut costs no pair but its own.
    verdict = run.verdict()
    assert verdict.faults == port_faults("dead", [cut]) + port_faults("slow", [slow]), verdict
    assert verdict.findings[1]["direction"] == "rx"
    assert all(row["status"] == "ok" for row in run.rows() if cut not in (row["src"], row["dst"]))
    assert len(run.measured_pairs()) == 8
