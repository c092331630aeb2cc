"""From the first repair to the signature: a job's folder, waivers, the work order, and checks of a part."""

import csv
import io
import json
import os
import shutil

import pytest
from verdicts import Verdict, as_faults

SHAPE = "--hosts", 16, "--adapters", 2, "--hosts-per-leaf", 8, "--disclose", "routes"
SLOW = "cn0003/mlx5_0:1"
DEAD = "cn0012/mlx5_1:1"
LOAD = "--pattern", "bisection", "-b", "--test", "write_bw", "--duration", "200ms"


@pytest.fixture
def simulate(fabscope, tmp_path):
    def run(name, *faults, flags=(), shape=SHAPE):
        planted = [word for fault in faults for word in ("--fault", fault)]
        done = fabscope("simulate", "-o", tmp_path / name, "--force", *shape, *planted, *flags)
        assert done.returncode != 2, done.stderr
        return tmp_path / name

    return run


@pytest.fixture
def job(simulate, tmp_path):
    """A folder as the acceptance leaves it."""

    def run(name, *faults, after=None, under_load=(), soak="10s"):
        folder = tmp_path / name
        folder.mkdir()
        (folder / "stages.txt").write_text("all-pairs.h5\nload.h5\n")
        simulate(f"{name}/all-pairs.h5", *faults, flags=("--retest", after / "all-pairs.h5") if after else ())
        simulate(f"{name}/load.h5", *faults, *under_load, flags=(*LOAD, "--soak", soak))
        if after:
            shutil.copytree(after, folder / "before")
        return folder

    return run


def waive(path, findings, header=""):
    path.write_text(header + "".join(f"{finding['id']}  Spare on order, due in March\n" for finding in findings))
    return path


def resumed(verdict):
    return [
        line.split()[2].removeprefix("NodeName=") for line in verdict.analyze("--format", "resume").stdout.splitlines()
    ]


def test_a_folder_is_one_verdict_and_cannot_pass_without_its_stages(fabscope, job):
    folder = job("first")
    assert Verdict(fabscope, folder).result == "pass"
    (folder / "excluded.tsv").write_text("cn0017\tunreachable: no route\n")
    assert Verdict(fabscope, folder).drained_hosts == {"cn0017"}
    (folder / "excluded.tsv").unlink()
    (folder / "load.h5").unlink()
    assert Verdict(fabscope, folder).criteria("unproven") == {"job.stages"}


def test_save_writes_what_each_format_prints(fabscope, job):
    folder = job("first", f"port-dead@{DEAD}")
    assert fabscope("analyze", folder, "--save", folder).returncode == 1
    for name, form in (
        ("verdict.txt", "text"),
        ("verdict.json", "json"),
        ("drain.txt", "drain"),
        ("work-order.csv", "csv"),
    ):
        assert (folder / name).read_text() == fabscope("analyze", folder, "--format", form).stdout
    assert DEAD in (folder / "report.html").read_text()


def test_a_later_job_says_what_was_fixed_and_whom_to_resume(fabscope, job):
    first = job("first", f"port-slow@{SLOW}", f"port-dead@{DEAD}")
    second = job("second", f"port-dead@{DEAD}", "port-slow@cn0007/mlx5_1:1", after=first)
    verdict = Verdict(fabscope, second)
    changes = verdict.json["changes"]
    assert [as_faults(changes[key]) for key in ("fixed", "lasting", "new")] == [
        [("port", "slow", SLOW)],
        [("port", "dead", DEAD)],
        [("port", "slow", "cn0007/mlx5_1:1")],
    ]
    assert resumed(verdict) == ["cn0003"]
    assert json.loads(fabscope("diff", first, second, "--json").stdout) == changes
    last = Verdict(fabscope, job("last", after=second))
    assert (last.result, resumed(last)) == ("pass", ["cn0007", "cn0012"]), last


def test_a_fault_of_the_load_stays_owed_until_as_long_a_load_clears_it(fabscope, job):
    folder = job("first", under_load=[f"port-slow@{SLOW}=98%,from=3s,for=3s"])
    for name in "second", "third":
        folder = job(name, after=folder, soak="2s")
        verdict = Verdict(fabscope, folder)
        assert (verdict.criteria("unproven"), resumed(verdict)) == ({"job.repairs_verified"}, []), verdict
    verdict = Verdict(fabscope, job("last", after=folder))
    assert (verdict.result, resumed(verdict)) == ("pass", ["cn0003"]), verdict


@pytest.mark.parametrize(
    "fault",
    [
        f"port-slow@{SLOW}",
        f"port-dead@{DEAD}",
        "host-dead",
        "cable-slow",
        "cable-dead",
        "port-errors",
        "port-latency=3",
    ],
)
def test_a_waived_finding_stays_listed_and_lets_the_run_pass(fabscope, simulate, repository, tmp_path, fault):
    run = simulate("run.h5", fault, flags=("--spec", repository / "jobs/ndr.toml"))
    found = Verdict(fabscope, run)
    verdict = Verdict(fabscope, run, "--waivers", waive(tmp_path / "waivers.txt", found.findings))
    assert (verdict.result, verdict.faults, verdict.drained_hosts) == ("pass", found.faults, set()), verdict
    assert {finding["waiver"] for finding in verdict.findings} == {"Spare on order, due in March"}
    assert found.criteria("broken") <= verdict.criteria("waived")
    assert verdict.good_hosts == found.good_hosts


def test_a_waiver_covers_no_other_fault(fabscope, simulate, tmp_path):
    run = simulate("run.h5", f"port-slow@{SLOW}", "port-slow@cn0004/mlx5_0:1")
    waivers = waive(tmp_path / "waivers.csv", Verdict(fabscope, run).findings[:1], header="id reason\n")
    assert Verdict(fabscope, run, "--waivers", waivers).result == "fail"
    for text, cause in ("82f9809f19\n", "no reason"), ("\ncn0003 is slow\n", "line 2"):
        waivers.write_text(text)
        done = fabscope("analyze", run, "--waivers", waivers)
        assert done.returncode == 2 and cause in done.stderr


def test_a_waiver_never_covers_a_fault_that_got_worse(fabscope, simulate, tmp_path):
    old = simulate("old.h5", f"port-slow-rx@{SLOW}=20%")
    (finding,) = Verdict(fabscope, old).findings
    bare = waive(tmp_path / "bare.txt", [finding])
    os.utime(bare, (1e9, 1e9))
    with_figure = tmp_path / "waivers.csv"
    with_figure.write_text(f"id;measured;direction;reason\n{finding['id']};{finding['measured']};rx;Known\n")
    for fault, result in (
        ("port-slow-rx@{}=21%", "pass"),
        ("port-slow-rx@{}=40%", "fail"),
        ("port-slow@{}=20%", "fail"),
        ("port-dead@{}", "fail"),
    ):
        new = simulate("new.h5", fault.format(SLOW))
        assert Verdict(fabscope, new, "--waivers", with_figure).result == result
        unused = shutil.copy2(bare, tmp_path / f"{fault[:12]}{fault[-3:]}.txt")
        assert Verdict(fabscope, new, "--waivers", unused).result == "fail"
        assert Verdict(fabscope, new, "--waivers", unused, "--baseline", old).result == result


@pytest.mark.parametrize(
    ("fault", "result"),
    [
        ("port-slow-rx@{}=21%", "pass"),
        ("port-slow-rx@{}=40%", "fail"),
        ("port-slow@{}=20%", "fail"),
    ],
)
def test_a_waiver_keeps_its_first_figure_when_its_file_is_edited_or_its_folder_copied(
    fabscope, simulate, tmp_path, fault, result
):
    old, new = simulate("old.h5", f"port-slow-rx@{SLOW}=20%"), simulate("new.h5", fault.format(SLOW))
    (site := tmp_path / "site").mkdir()
    waivers = waive(site / "waivers.txt", Verdict(fabscope, old).findings)
    assert Verdict(fabscope, old, "--waivers", waivers).result == "pass"
    waivers.write_text(waivers.read_text() + "82f9809f19  Another\n")
    copy = shutil.copytree(site, tmp_path / "copy", copy_function=shutil.copyfile)
    (link := tmp_path / "link.txt").symlink_to(waivers)
    for path in waivers, copy / "waivers.txt", link:
        assert Verdict(fabscope, new, "--waivers", path).result == result
        assert Verdict(fabscope, old, "--waivers", path).result == "pass"


@pytest.mark.parametrize(
    ("faults", "column", "value"),
    [
        ([f"port-slow@{SLOW}=20%"], "direction", "both"),
        ([f"port-slow-rx@{SLOW}=20%", f"port-latency@{SLOW}=5"], "also", "latency"),
    ],
)
def test_a_figure_in_the_file_accepts_no_other_direction_or_symptom(
    fabscope, simulate, tmp_path, faults, column, value
):
    old, new = simulate("old.h5", f"port-slow-rx@{SLOW}=20%"), simulate("new.h5", *faults)
    (finding,) = Verdict(fabscope, old).findings
    row = f"{finding['id']},{finding['measured']:.0f}"
    (waivers := tmp_path / "waivers.csv").write_text(f"id,measured,reason\n{row},Known\n")
    assert Verdict(fabscope, new, "--waivers", waivers, "--baseline", old).result == "fail"
    waivers.write_text(f"id,measured,{column},reason\n{row},{value},Known\n")
    assert Verdict(fabscope, new, "--waivers", waivers, "--baseline", old).result == "pass"
    waivers.write_text(f"id,measured,{column},unit,reason\n{row},{value},us,Known\n")
    assert Verdict(fabscope, new, "--waivers", waivers).result == "fail"


def test_a_figure_in_the_file_overrules_the_first_one(fabscope, simulate, tmp_path):
    mild, middle, grave = (simulate(f"{loss}.h5", f"port-slow@{SLOW}={loss}%") for loss in (20, 40, 60))
    (finding,) = Verdict(fabscope, mild).findings
    waivers = waive(tmp_path / "waivers.txt", [finding])
    assert [Verdict(fabscope, run, "--waivers", waivers).result for run in (mild, middle)] == ["pass", "fail"]
    waivers.write_text(f"id,measured,reason\n{finding['id']},{finding['expected'] / 2},Half will do\n")
    results = [Verdict(fabscope, run, "--waivers", waivers).result for run in (mild, middle, grave)]
    assert results == ["pass", "pass", "fail"]
    (tmp_path / "waivers.txt.accepted").write_text("{")
    damaged = fabscope("analyze", mild, "--waivers", waivers)
    assert damaged.returncode == 2 and "waivers.txt.accepted" in damaged.stderr


@pytest.mark.parametrize(("more", "under_load"), [((), (f"port-slow@{SLOW}=95%",)), ((f"port-latency@{SLOW}=5",), ())])
def test_a_waiver_covers_no_worse_stage_and_no_new_symptom(fabscope, job, more, under_load):
    first = job("first", f"port-slow@{SLOW}=20%")
    second = job("second", f"port-slow@{SLOW}=20%", *more, after=first, under_load=under_load)
    waive(second / "waivers.txt", Verdict(fabscope, first).findings)
    assert Verdict(fabscope, second).result == "fail"


@pytest.mark.parametrize("bad", ["failed", "95"])
def test_a_waiver_covers_no_more_pairs_than_it_was_given_for(fabscope, tmp_path, bad):
    def imported(partners):
        rows = [
            f"h{a:02},h{b:02},{bad if min(a, b) == 0 and max(a, b) <= partners else 195}\n"
            for a in range(32)
            for b in range(32)
            if a != b
        ]
        (table := tmp_path / "pairs.csv").write_text("src,dst,bandwidth_gbps\n" + "".join(rows))
        fabscope("import", table, "-o", tmp_path / f"{partners}.h5")
        return tmp_path / f"{partners}.h5"

    old, new = imported(6), imported(31)
    header, row = fabscope("analyze", old, "--format", "csv").stdout.splitlines()
    (order := tmp_path / "waivers.csv").write_text(f"{header},reason\n{row},Known\n")
    bare = waive(tmp_path / "bare.txt", Verdict(fabscope, old).findings)
    assert Verdict(fabscope, old, "--waivers", order).result == "pass"
    assert Verdict(fabscope, new, "--waivers", order).result == "fail"
    assert Verdict(fabscope, new, "--waivers", bare, "--baseline", old).result == "fail"
    if bad == "failed":
        assert (fabscope("diff", old, new).returncode, fabscope("diff", old, old).returncode) == (1, 0)


def test_what_only_the_load_showed_is_not_fixed_without_it(fabscope, job):
    second = job("second", after=job("first", under_load=[f"port-slow@{SLOW}"]))
    for name in "load.h5", "stages.txt":
        (second / name).unlink()
    assert Verdict(fabscope, second).criteria("unproven") == {"job.stages", "job.repairs_verified"}


def test_a_waived_fault_cannot_grow_a_little_with_each_job(fabscope, job):
    folder = job("0", f"port-slow@{SLOW}=30%")
    findings = Verdict(fabscope, folder).findings
    results = []
    for severity in 32, 34, 36:
        folder = job(str(severity), f"port-slow@{SLOW}={severity}%", after=folder)
        waive(folder / "waivers.txt", findings)
        results.append(Verdict(fabscope, folder).result)
    assert (results[0], results[-1]) == ("pass", "fail")


def test_the_work_order_has_a_row_for_each_thing_to_walk_to(fabscope, simulate, tmp_path):
    run = simulate(
        "run.h5",
        f"port-slow@{SLOW}",
        f"port-dead@{DEAD}",
        "cable-slow@leaf-r0-01:10",
        shape=("--hosts", 32, *SHAPE[2:]),
    )
    plan = tmp_path / "plan.csv"
    plan.write_bytes(
        (
            "host,device,switch,switch port,location,switch location\n"
            "cn0003,mlx5_0,leaf-r0-00,3,Łódź rack 10,=net 1\n"
            "cn0011,mlx5_0,leaf-r0-01,3,Łódź rack 9,net 2\n"
            "cn0012,mlx5_1,leaf-r1-01,4,Łódź rack 9,net 3\n"
        ).encode("cp1250")
    )
    refused = fabscope("analyze", run, "--cabling", plan)
    assert refused.returncode == 2 and "plan.csv, line 2" in refused.stderr and "--encoding" in refused.stderr
    text = fabscope("analyze", run, "--cabling", plan, "--encoding", "windows-1250", "--format", "csv").stdout
    rows = list(csv.DictReader(io.StringIO(text)))
    columns = "kind", "host", "device", "switch", "switch_port", "location", "switch_location"
    assert [tuple(row[column] for column in columns) for row in rows[:3]] == [
        ("link", "", "", "leaf-r0-01", "10", "net 2", "net 2"),
        ("port", "cn0012", "mlx5_1:1", "leaf-r1-01", "4", "Łódź rack 9", "net 3"),
        ("port", "cn0003", "mlx5_0:1", "leaf-r0-00", "3", "Łódź rack 10", "'=net 1"),
    ]
    assert [(row["id"], row["switch"][:5], row["location"]) for row in rows[3:]] == [(rows[0]["id"], "spine", "")]
    assert float(rows[2]["measured"]) == pytest.approx(float(rows[2]["expected"]) / 2, rel=0.05)


def test_a_check_of_a_part_judges_and_drains_no_host_outside_it(fabscope, simulate, repository, tmp_path):
    spec = tmp_path / "spec.toml"
    spec.write_text(
        (repository / "jobs/ndr.toml").read_text().replace('# hosts = "cn[0001-0128]', 'hosts = "cn[0001-0128]')
    )
    two = simulate("two.h5", shape=("--hosts", 2))
    verdict = Verdict(fabscope, two, "--spec", spec)
    assert (verdict.result, verdict.findings, verdict.drained_hosts) == ("incomplete", [], set()), verdict
    assert Verdict(fabscope, two, "--spec", spec, "--hosts", "cn[0001-0002]").result == "pass"
    spec.write_text('[cluster]\nhosts = "cn[0001-0003]"\n')
    verdict = Verdict(fabscope, two, "--spec", spec)
    assert (verdict.faults, verdict.drained_hosts) == ([("host", "dead", "cn0003")], set())


def test_a_returning_node_is_told_from_its_partners_and_held_to_the_baseline(fabscope, simulate):
    few = "--hosts", 4, "--adapters", 2
    check = "--hosts", "cn0003", "--baseline", simulate("accepted.h5")
    verdict = Verdict(fabscope, simulate("run.h5", "port-slow@cn0001/mlx5_0:1", shape=few), *check)
    assert (verdict.result, verdict.drained_hosts, resumed(verdict)) == ("pass", set(), ["cn0003"]), verdict
    verdict = Verdict(fabscope, simulate("run.h5", f"port-slow@{SLOW}", shape=few), *check)
    assert (verdict.result, verdict.drained_hosts, resumed(verdict)) == ("fail", {"cn0003"}, [])
    verdict = Verdict(fabscope, simulate("run.h5", shape=few, flags=("--link-gbps", 200)), *check)
    assert (verdict.criteria("broken"), resumed(verdict)) == ({"baseline.as_good"}, []), verdict
    for run in (
        simulate("latency.h5", shape=few, flags=("--test", "send_lat")),
        simulate("pair.h5", f"pair-dead@{SLOW},cn0001/mlx5_0:1", shape=few),
    ):
        verdict = Verdict(fabscope, run, *check)
        assert verdict.result != "pass" and resumed(verdict) == [], verdict
