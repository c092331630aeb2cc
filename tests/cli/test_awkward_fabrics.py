"""Modelled fabrics that mislead: too rare for the accuracy gate's seeds to hold one of each."""

import pytest

SOUND = {
    "two stalled pairs of a serial sweep that share an uplink": (
        "--seed 1 --hosts 64 --hosts-per-leaf 8 --rough --pattern serial --soak 10s --duration 50ms --test write_bw"
    ),
    "a long soak of samples": (
        "--seed 3 --hosts 31 --hosts-per-leaf 4 --oversubscription 2 --routing adaptive --pattern sample --soak 120s "
        "--test read_bw -s 1M"
    ),
    "a rail that tried a shared leaf's uplinks before the others": (
        "--seed 1 --hosts 24 --hosts-per-leaf 4 --oversubscription 2 --routing adaptive --rough --older-hosts 12 "
        "--adapters 4 --rails-per-leaf 4"
    ),
    "a rail that had a shared leaf's uplinks to itself": (
        "--seed 131000758 --hosts 30 --adapters 4 --hosts-per-leaf 8 --oversubscription 2 --rails-per-leaf 4 "
        "--older-hosts 10 --routing adaptive --link-gbps 100 --switch-ns 140 --cable-metres 5 --offset-ns 30 "
        "--noise-ns 30 --bandwidth-noise 0.009"
    ),
    "rails that share a leaf unevenly": (
        "--seed 109005666 --hosts 15 --adapters 8 --hosts-per-leaf 4 --oversubscription 2 --rails-per-leaf 2 "
        "--routing adaptive --switch-ns 170 --cable-metres 19 --offset-ns 10 --noise-ns 10 --bandwidth-noise 0.005 "
        "--rough"
    ),
    "one lucky hash on the only other leaf": (
        "--seed 132000405 --hosts 8 --adapters 2 --hosts-per-leaf 4 --oversubscription 1 --spines 2 --routing ecmp "
        "--switch-ns 140 --cable-metres 16 --offset-ns 50 --noise-ns 30 --bandwidth-noise 0.007 --rough"
    ),
    "a stall that makes a leaf of two read as two slow ports": (
        "--seed 142002426 --hosts 6 --hosts-per-leaf 4 --oversubscription 2 --switch-ns 180 --cable-metres 22 "
        "--offset-ns 40 --noise-ns 20 --bandwidth-noise 0.014 --rough"
    ),
    "leaves made of scatter, beside a lone host": (
        "--seed 146500158 --hosts 9 --hosts-per-leaf 8 --oversubscription 1 --spines 4 --switch-ns 120 --cable-metres"
        " 7 --offset-ns 50 --noise-ns 30 --bandwidth-noise 0.014 --rough"
    ),
    "three stalls in a row in a soak": (
        "--seed 148503212 --hosts 32 --adapters 2 --hosts-per-leaf 32 --oversubscription 1 --switch-ns 200 "
        "--cable-metres 8 --offset-ns 20 --noise-ns 30 --bandwidth-noise 0.012 --rough --test write_bw --soak 20s "
        "--duration 0.05s"
    ),
    "a run of unlucky hashes to a small leaf": (
        "--seed 110000202 --hosts 19 --adapters 4 --hosts-per-leaf 8 --oversubscription 2 --spines 2 --routing ecmp "
        "--switch-ns 100 --cable-metres 12 --offset-ns 20 --noise-ns 10 --bandwidth-noise 0.013 --test write_bw "
        "--soak 20s --duration 0.05s"
    ),
    "one lucky latency among four hosts": (
        "--seed 88012125 --hosts 4 --adapters 2 --hosts-per-leaf 4 --switch-ns 190 --cable-metres 21 --offset-ns 10 "
        "--noise-ns 30 --bandwidth-noise 0.003 --disclose topology"
    ),
    "a late reading of the one pair of a leaf, in a cover": (
        "--seed 83000236 --hosts 10 --adapters 8 --hosts-per-leaf 4 --switch-ns 120 --cable-metres 9 --offset-ns 30 "
        "--noise-ns 10 --bandwidth-noise 0.003 --pattern cover --disclose routes"
    ),
    "hosts on spines": (
        "--seed 1145 --hosts 14 --adapters 4 --hosts-per-leaf 4 --levels 2 --oversubscription 1 --rails-per-leaf 4 "
        "--spine-hosts 3 --routing static --link-gbps 400 --switch-ns 150 --cable-metres 13 --offset-ns 20 "
        "--noise-ns 10 --bandwidth-noise 0.002 --disclose routes"
    ),
    "older leaves as receivers": (
        "--seed 12011 --hosts 25 --adapters 1 --hosts-per-leaf 4 --levels 2 --oversubscription 1 --older-hosts 12 "
        "--routing static --link-gbps 200 --switch-ns 210 --cable-metres 3 --offset-ns 10 --noise-ns 20 "
        "--bandwidth-noise 0.002 --rough"
    ),
    "one early latency": (
        "--seed 12741 --hosts 58 --adapters 2 --hosts-per-leaf 16 --levels 2 --oversubscription 2 --rails-per-leaf "
        "2 --routing ecmp --link-gbps 100 --switch-ns 130 --cable-metres 10 --offset-ns 10 --noise-ns 10 "
        "--bandwidth-noise 0.008 --rough"
    ),
    "two rails on a leaf": (
        "--seed 14952 --hosts 32 --adapters 2 --hosts-per-leaf 8 --levels 2 --oversubscription 1 --spines 4 "
        "--rails-per-leaf 2 --spine-hosts 1 --routing static --link-gbps 400 --switch-ns 240 --cable-metres 17 "
        "--offset-ns 20 --noise-ns 10 --bandwidth-noise 0.002 --rough --disclose topology"
    ),
    "a stall in a bisection": (
        "--seed 12176 --hosts 32 --adapters 1 --hosts-per-leaf 4 --levels 2 --oversubscription 1 --spines 2 "
        "--spine-hosts 3 --routing ecmp --link-gbps 200 --switch-ns 180 --cable-metres 25 --offset-ns 50 --noise-ns "
        "30 --bandwidth-noise 0.002 --rough --pattern bisection -b"
    ),
    "a small bisection": (
        "--seed 12107 --hosts 13 --adapters 4 --hosts-per-leaf 4 --levels 2 --oversubscription 1 --rails-per-leaf 2 "
        "--spine-hosts 4 --routing static --link-gbps 400 --switch-ns 120 --cable-metres 19 --offset-ns 40 "
        "--noise-ns 10 --bandwidth-noise 0.005 --rough --pattern bisection -b"
    ),
    "a stall among three hosts": (
        "--seed 5000560 --hosts 3 --adapters 1 --hosts-per-leaf 8 --levels 2 --oversubscription 2 --spines 2 "
        "--routing static --link-gbps 400 --switch-ns 180 --cable-metres 16 --offset-ns 30 --noise-ns 20 "
        "--bandwidth-noise 0.004 --rough"
    ),
    "hosts on spines that seem to share a leaf": (
        "--seed 6000456 --hosts 12 --adapters 2 --hosts-per-leaf 4 --levels 2 --oversubscription 1 --spines 2 "
        "--spine-hosts 4 --routing static --link-gbps 100 --switch-ns 250 --cable-metres 18 --offset-ns 50 --noise-ns "
        "20 --bandwidth-noise 0.01"
    ),
    "a host on a spine whose rails share leaves": (
        "--seed 13000037 --hosts 15 --adapters 2 --hosts-per-leaf 4 --levels 2 --oversubscription 2 --rails-per-leaf "
        "2 --spine-hosts 4 --routing adaptive --link-gbps 400 --switch-ns 140 --cable-metres 22 --offset-ns 20 "
        "--noise-ns 10 --bandwidth-noise 0.014 --rough --pattern bisection -b --test write_bw --soak 20s --duration "
        "0.2s --disclose topology"
    ),
    "more hosts on spines than the fit can bear": (
        "--seed 13000644 --hosts 13 --adapters 1 --hosts-per-leaf 4 --levels 2 --oversubscription 2 --spine-hosts 4 "
        "--routing ecmp --link-gbps 400 --switch-ns 230 --cable-metres 25 --offset-ns 50 --noise-ns 10 "
        "--bandwidth-noise 0.005 --rough"
    ),
    "a leaf of two hosts that only one rail shows": (
        "--seed 17003764 --hosts 6 --adapters 2 --hosts-per-leaf 4 --spines 2 --routing adaptive --link-gbps 100 "
        "--switch-ns 110 --cable-metres 8 --offset-ns 50 --noise-ns 30 --bandwidth-noise 0.014 --rough"
    ),
    "the same, with one of the two within its limit": (
        "--seed 27000862 --hosts 6 --adapters 4 --hosts-per-leaf 4 --routing static --link-gbps 400 "
        "--switch-ns 100 --cable-metres 7 --offset-ns 40 --noise-ns 30 --bandwidth-noise 0.011 --rough"
    ),
    "a lone host whose hop passes the limit of a path on one rail": (
        "--seed 29002513 --hosts 5 --adapters 8 --hosts-per-leaf 4 --routing ecmp --link-gbps 400 "
        "--switch-ns 150 --cable-metres 6 --offset-ns 50 --noise-ns 20 --bandwidth-noise 0.013 --rough"
    ),
    "a stall in the one pair of a leaf": (
        "--seed 8001537 --hosts 6 --adapters 1 --hosts-per-leaf 4 --levels 2 --oversubscription 1 --routing static "
        "--link-gbps 100 --switch-ns 90 --cable-metres 20 --offset-ns 50 --noise-ns 10 --bandwidth-noise 0.004 "
        "--rough"
    ),
    "crowded pairs of a soak that had their full rate once": (
        "--seed 62000638 --hosts 30 --adapters 1 --hosts-per-leaf 16 --oversubscription 2 --spines 4 --older-hosts 10 "
        "--routing static --link-gbps 400 --switch-ns 210 --cable-metres 6 --offset-ns 50 --noise-ns 10 "
        "--bandwidth-noise 0.009 --rough --test write_bw --soak 20s --duration 0.05s"
    ),
}

# One leaf carries more than the others, just as if those had lost uplinks.
SOUND_BUT_AMBIGUOUS = {
    "a leaf that latency splits, as the only standard for uplinks": (
        "--seed 109001540 --hosts 15 --hosts-per-leaf 8 --oversubscription 2 --link-gbps 200 --switch-ns 150 "
        "--cable-metres 10 --offset-ns 30 --noise-ns 30 --bandwidth-noise 0.008"
    ),
    "a host on a spine that seems to be on a leaf": (
        "--seed 89005565 --hosts 15 --adapters 2 --hosts-per-leaf 4 --oversubscription 2 --spine-hosts 4 --switch-ns "
        "110 --cable-metres 16 --offset-ns 20 --noise-ns 30 --bandwidth-noise 0.004"
    ),
}

FAULTY = {
    "a late port among three, whose only sound pair stalled": (
        "--seed 181000913 --hosts 3 --hosts-per-leaf 8 --spines 4 --switch-ns 130 --cable-metres 8 --offset-ns 30 "
        "--noise-ns 30 --bandwidth-noise 0.01 --rough --fault port-latency@cn0001/mlx5_0:1=4"
    ),
    "a collapse that holds back its neighbours": (
        "--seed 1 --hosts 32 --hosts-per-leaf 4 --routing adaptive --rough --test write_bw --soak 20s --duration 50ms "
        "--fault port-slow@cn0011/mlx5_0:1=97%,from=2s,for=5s"
    ),
    "a dead port among neighbours, behind a dead spine": (
        "--hosts 32 --hosts-per-leaf 4 --spines 2 --disclose routes --fault switch-dead@spine-r0-00 "
        "--fault port-dead@cn0005/mlx5_0:1"
    ),
    "a port that dies during the retest of a ring": (
        "--hosts 49 --hosts-per-leaf 8 --disclose routes --pattern ring --fault port-dead@cn0007/mlx5_0:1,from=100ms"
    ),
    "a dead spine that cuts off a host alone on its leaf": (
        "--seed 161000130 --hosts 9 --adapters 1 --hosts-per-leaf 4 --levels 2 --oversubscription 1 --spines 2 "
        "--routing static --link-gbps 400 --switch-ns 240 --cable-metres 5 --offset-ns 40 --noise-ns 20 "
        "--bandwidth-noise 0.015 --rough --fault switch-dead@spine-r0-00=0.62 --disclose routes"
    ),
    "a lossy fabric, and a host whose every pair is far": (
        "--seed 160000080 --hosts 9 --adapters 1 --hosts-per-leaf 8 --levels 2 --oversubscription 2 --older-hosts 4 "
        "--routing static --link-gbps 200 --switch-ns 120 --cable-metres 17 --offset-ns 20 --noise-ns 10 "
        "--bandwidth-noise 0.008 --fault fabric-loss=0.026 --disclose topology"
    ),
    "a dead cable that idles the other of its spine, between unequal leaves": (
        "--seed 160000096 --hosts 7 --adapters 1 --hosts-per-leaf 4 --levels 2 --oversubscription 2 --routing "
        "adaptive --link-gbps 200 --switch-ns 200 --cable-metres 15 --offset-ns 10 --noise-ns 10 --bandwidth-noise "
        "0.006 --fault cable-dead@leaf-r0-00:5=0.67 --survey"
    ),
    "a mild collapse for most of a soak, with leaves unknown": (
        "--seed 1 --hosts 64 --hosts-per-leaf 8 --oversubscription 2 --rough --test write_bw --soak 20s "
        "--fault port-slow=40%,from=2s,for=15s"
    ),
    "a host at the rate that collisions leave, for part of a soak": (
        "--seed 120002400 --hosts 128 --adapters 2 --hosts-per-leaf 16 --levels 3 --oversubscription 4 --routing ecmp"
        " --switch-ns 230 --cable-metres 16 --offset-ns 20 --noise-ns 10 --bandwidth-noise 0.01 --fault "
        "host-slow@cn0112=0.81,from=3s,for=6s --test write_bw --soak 20s --duration 0.05s"
    ),
    "a collapse that is most of what its small leaf read meanwhile": (
        "--seed 120001500 --hosts 5 --adapters 2 --hosts-per-leaf 4 --oversubscription 2 --link-gbps 200 "
        "--fault port-slow@cn0004/mlx5_0:1=0.8,from=7s,for=2s --pattern bisection -b --test write_bw --soak 20s "
        "--duration 0.2s --disclose topology"
    ),
    "a port that is slow for most of a soak, under hashed routes": (
        "--hosts 32 --hosts-per-leaf 8 --oversubscription 2 --routing ecmp --fault port-slow=25%,from=2s,for=7s "
        "--test write_bw --soak 10s"
    ),
    "a lossy port amid loss everywhere, in a cover": (
        "--seed 3 --hosts 64 --fault port-loss=0.1% --fault fabric-loss=0.002% --pattern cover --disclose routes"
    ),
    "a port that is slow for most of a soak, under crowded uplinks": (
        "--seed 1 --hosts 32 --hosts-per-leaf 8 --oversubscription 2 --fault port-slow=40%,from=2s,for=7s --test "
        "write_bw --soak 10s"
    ),
    "a starved host alone on its leaf": (
        "--hosts 9 --hosts-per-leaf 4 --rails-per-leaf 4 --adapters 4 --fault host-starved@cn0009=50% --disclose "
        "topology"
    ),
    "a flapping port in a cover that a dead one draws out": (
        "--seed 2 --hosts 128 --fault port-flapping --fault port-dead --pattern cover --disclose routes"
    ),
    "the partners of a lossy port, beside a slow cable": (
        "--seed 63000024 --hosts 64 --adapters 1 --hosts-per-leaf 16 --oversubscription 4 --link-gbps 200 --fault "
        "cable-slow@leaf-r0-00:18=0.39 --fault port-loss@cn0008/mlx5_0:1=0.044 --fault port-slow@cn0062/mlx5_0:1=0.64 "
        "--disclose routes"
    ),
    "two lossy ports among six": (
        "--seed 62000486 --hosts 6 --adapters 1 --link-gbps 100 --rough --fault port-slow-tx@cn0001/mlx5_0:1=0.76 "
        "--fault port-loss@cn0003/mlx5_0:1=0.03 --fault port-loss@cn0006/mlx5_0:1=0.01"
    ),
    "a loss that fell on some partners of a soak": (
        "--seed 70000320 --hosts 124 --adapters 1 --hosts-per-leaf 16 --oversubscription 4 --routing ecmp --switch-ns "
        "160 --cable-metres 11 --offset-ns 10 --noise-ns 30 --bandwidth-noise 0.006 --rough --fault "
        "port-loss@cn0029/mlx5_0:1=0.026,from=5s,for=2s --test write_bw --soak 20s --duration 0.05s --disclose "
        "topology"
    ),
    "neighbours that a collapse holds back": (
        "--seed 62000191 --hosts 16 --adapters 8 --hosts-per-leaf 4 --spines 2 --routing adaptive --link-gbps 400 "
        "--switch-ns 200 --cable-metres 7 --offset-ns 10 --noise-ns 30 --bandwidth-noise 0.015 --rough --fault "
        "port-slow@cn0007/mlx5_6:1=0.83,from=10s,for=2s --test write_bw --soak 20s --duration 0.05s"
    ),
    "high latency on a leaf of two hosts": (
        "--seed 62000519 --hosts 10 --adapters 1 --hosts-per-leaf 8 --spines 4 --switch-ns 100 --cable-metres 3 "
        "--offset-ns 30 --noise-ns 20 --rough --fault port-latency@cn0010/mlx5_0:1=8 --disclose routes"
    ),
    "a rail at a fifth of its rate for part of a soak, where collisions cost as much": (
        "--seed 30000178 --hosts 128 --adapters 2 --hosts-per-leaf 8 --oversubscription 2 --rails-per-leaf 2 "
        "--routing ecmp --fault rail-slow@1=0.8,from=9s,for=4s --test write_bw --soak 20s --duration 0.05s "
        "--disclose topology"
    ),
    "a whole fabric silent for two rounds of a soak": (
        "--seed 30000367 --hosts 5 --adapters 1 --hosts-per-leaf 8 --link-gbps 200 --fault rail-dead@0,from=3s,for=2s "
        "--pattern bisection -b --test write_bw --soak 20s --duration 0.2s"
    ),
    "a cover in which half of a small leaf has high latency": (
        "--seed 21000161 --hosts 12 --adapters 1 --hosts-per-leaf 8 --switch-ns 240 --cable-metres 16 --offset-ns 30 "
        "--noise-ns 30 --fault port-latency@cn0009/mlx5_0:1=0.31 --fault port-latency@cn0011/mlx5_0:1=9 "
        "--pattern cover --disclose routes"
    ),
    "a fifth of the rate for part of a soak, where collisions leave a quarter": (
        "--seed 25000075 --hosts 64 --adapters 1 --hosts-per-leaf 16 --oversubscription 4 --link-gbps 200 "
        "--bandwidth-noise 0.009 --fault port-slow@cn0012/mlx5_0:1=0.81,from=10s,for=5s --pattern bisection -b "
        "--test write_bw --soak 20s --duration 0.2s"
    ),
    "a starved host with a false leaf": (
        "--seed 10112 --hosts 8 --adapters 2 --hosts-per-leaf 16 --levels 2 --oversubscription 1 --spines 8 "
        "--routing adaptive --link-gbps 400 --switch-ns 250 --cable-metres 10 --offset-ns 20 --noise-ns 30 "
        "--bandwidth-noise 0.01 --fault host-starved@cn0004=0.25"
    ),
    "loss everywhere and a host on a spine": (
        "--seed 10166 --hosts 53 --adapters 1 --hosts-per-leaf 16 --levels 2 --oversubscription 1 --spine-hosts 3 "
        "--routing static --link-gbps 200 --switch-ns 170 --cable-metres 23 --offset-ns 40 --noise-ns 10 "
        "--bandwidth-noise 0.003 --fault fabric-loss=0.041 --disclose routes"
    ),
    "a rail dead for two seconds": (
        "--seed 10005 --hosts 20 --adapters 1 --hosts-per-leaf 32 --levels 2 --oversubscription 2 --spines 8 "
        "--older-hosts 7 --routing adaptive --link-gbps 200 --switch-ns 180 --cable-metres 13 --offset-ns 20 "
        "--noise-ns 20 --bandwidth-noise 0.01 --fault rail-dead@0=0.97,from=13s,for=2s --pattern bisection -b "
        "--test write_bw --soak 20s --duration 0.2s"
    ),
    "a collapse that its pairs met once": (
        "--seed 10151 --hosts 128 --adapters 2 --hosts-per-leaf 32 --levels 2 --oversubscription 1 --older-hosts 31 "
        "--routing static --link-gbps 100 --switch-ns 140 --cable-metres 12 --offset-ns 30 --noise-ns 20 "
        "--bandwidth-noise 0.009 --fault port-slow@cn0096/mlx5_1:1=0.8,from=7s,for=2s --test write_bw --soak 20s "
        "--duration 0.05s --disclose topology"
    ),
    "a lossy partner in a soak": (
        "--seed 10156 --hosts 32 --adapters 4 --hosts-per-leaf 4 --levels 2 --oversubscription 1 --routing static "
        "--link-gbps 400 --switch-ns 120 --cable-metres 6 --offset-ns 20 --noise-ns 20 --bandwidth-noise 0.005 "
        "--fault port-slow-rx@cn0016/mlx5_0:1=0.46 --fault port-loss@cn0011/mlx5_2:1=0.042 --pattern bisection -b "
        "--test write_bw --soak 20s --duration 0.2s --disclose topology"
    ),
    "a collapse within a leaf, under crowded uplinks": (
        "--seed 6000173 --hosts 64 --adapters 2 --hosts-per-leaf 16 --levels 2 --oversubscription 2 --spines 4 "
        "--rails-per-leaf 2 --spine-hosts 3 --routing static --link-gbps 200 --switch-ns 190 --cable-metres 18 "
        "--offset-ns 30 --noise-ns 10 --bandwidth-noise 0.002 --fault port-slow@cn0049/mlx5_0:1=0.87,from=10s,for=4s "
        "--test write_bw --soak 20s --duration 0.05s --disclose topology"
    ),
    "a collapse within a leaf that nothing else shows": (
        "--seed 15000013 --hosts 64 --hosts-per-leaf 16 --oversubscription 4 --spines 2 --spine-hosts 4 "
        "--switch-ns 150 --cable-metres 13 --offset-ns 40 --noise-ns 10 --bandwidth-noise 0.003 --rough "
        "--fault port-slow@cn0042/mlx5_0:1=0.87,from=6s,for=6s --test write_bw --soak 20s --duration 0.05s"
    ),
    "hosts on spines that met a dead port": (
        "--seed 9000786 --hosts 32 --adapters 1 --hosts-per-leaf 8 --levels 2 --oversubscription 1 --spine-hosts 4 "
        "--routing adaptive --link-gbps 400 --switch-ns 240 --cable-metres 6 --offset-ns 10 --noise-ns 10 "
        "--bandwidth-noise 0.005 --rough --fault port-dead@cn0010/mlx5_0:1 --fault port-down@cn0032/mlx5_0:1"
    ),
    "a lone host on the only other leaf": (
        "--hosts 5 --adapters 4 --hosts-per-leaf 4 --fault port-latency@cn0005/mlx5_0:1=5 --disclose topology"
    ),
    "a lone host in the only other pod": (
        "--hosts 17 --hosts-per-leaf 4 --levels 3 --fault port-latency@cn0017/mlx5_0:1=5 --disclose topology"
    ),
}


def parts_of(faults):
    """Without their symptoms: an outage that ends may be `dead` or `flapping`."""
    return [(kind, *subjects) for kind, _, *subjects in faults]


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_fabric_passes(cases, name):
    verdict = cases.judge(SOUND[name])
    assert verdict.result == "pass", verdict


@pytest.mark.parametrize("name", SOUND_BUT_AMBIGUOUS)
def test_one_leaf_that_carries_more_convicts_no_other(cases, name):
    verdict = cases.judge(SOUND_BUT_AMBIGUOUS[name])
    assert (verdict.faults, verdict.criteria("unproven")) == ([], {"fabric.uplinks"}), verdict
    assert cases.judge(SOUND_BUT_AMBIGUOUS[name], "--disclose=topology").result == "pass"


@pytest.mark.parametrize("name", FAULTY)
def test_exactly_the_faulty_parts_are_named(cases, name):
    verdict = cases.judge(FAULTY[name])
    assert verdict.result == "fail", verdict
    assert parts_of(verdict.faults) == parts_of(cases.planted), verdict


def test_a_host_on_a_spine_with_more_rails_than_paths_is_not_called_starved(cases):
    verdict = cases.judge(
        "--seed 52001750 --hosts 16 --adapters 8 --hosts-per-leaf 4 --oversubscription 2 --rails-per-leaf 8 "
        "--spine-hosts 4 --switch-ns 250 --cable-metres 8 --offset-ns 50 --noise-ns 10 --bandwidth-noise 0.014 "
        "--disclose topology"
    )
    assert (verdict.faults, verdict.criteria("unproven")) == ([], {"bandwidth.rails_at_once"}), verdict


@pytest.mark.parametrize("seed", range(1, 13))
def test_a_thin_leaf_that_rails_share_unevenly_fails_without_a_topology(cases, seed):
    verdict = cases.judge(
        f"--seed {seed} --hosts 24 --hosts-per-leaf 4 --adapters 8 --rails-per-leaf 4 --routing adaptive --rough "
        "--fault missing-uplinks=25%"
    )
    assert verdict.criteria("broken") == {"fabric.uplinks"}, verdict


def test_a_port_that_keeps_collapsing_is_no_crowding_of_its_few_partners(cases):
    faults = [f"--fault=port-slow@cn0002/mlx5_0:1=95%,from={second}s,for=0.2s" for second in range(1, 20)]
    verdict = cases.judge("--hosts 8 --hosts-per-leaf 8 --soak 20s", *faults)
    assert parts_of(verdict.faults) == [("port", "cn0002/mlx5_0:1")], verdict


def test_routes_that_keep_crowding_some_receivers_are_no_collapse(cases):
    verdict = cases.judge(
        "--seed 147000247 --hosts 32 --adapters 8 --hosts-per-leaf 4 --oversubscription 2 --rails-per-leaf 8 "
        "--spine-hosts 4 --link-gbps 200 --switch-ns 210 --cable-metres 22 --offset-ns 40 --noise-ns 30 "
        "--bandwidth-noise 0.013 --pattern bisection -b --test write_bw --soak 20s --duration 0.2s"
    )
    assert verdict.faults == [], verdict


def test_a_loss_with_one_partner_is_laid_to_either(cases):
    (finding,) = cases.judge("--seed 1 --hosts 64 --fault port-loss=1%,from=0.1s,for=0.1s").findings
    assert finding["candidates"] == [["cn0018/mlx5_0:1"], ["cn0051/mlx5_0:1"]]
