"""Topology and pairs files as sites write them."""

from verdicts import Verdict


def test_slurms_yaml_and_ring(fabscope, repository, tmp_path):
    fabscope(
        "simulate",
        "--hosts",
        8,
        "--hosts-per-leaf",
        4,
        "--fault",
        "port-dead@cn0006/mlx5_0:1",
        "-o",
        tmp_path / "run.h5",
    )
    yaml = repository / "tests/samples/topology/topology.yaml"
    assert "leaf2" in Verdict(fabscope, tmp_path / "run.h5", "--topology", yaml).findings[0]["advice"]
    (tmp_path / "slip.yaml").write_text(yaml.read_text().replace("children", "childs"))
    ring = repository / "tests/samples/cases/ring.conf"
    for path, cause in (tmp_path / "slip.yaml", "line 12: unknown key 'childs'"), (ring, "is a ring"):
        done = fabscope("analyze", tmp_path / "run.h5", "--topology", path)
        assert done.returncode == 2 and cause in done.stderr, done.stderr


def test_a_pairs_file_in_a_fence_and_with_an_unknown_name(fabscope, tmp_path):
    def sweep(text):
        (tmp_path / "pairs.md").write_text(text)
        return fabscope(
            "simulate", "--hosts", 4, "--pairs", tmp_path / "pairs.md", "-o", tmp_path / "run.h5", "--force"
        )

    assert "Pairs: 2 of" in sweep("```text\ncn0001 cn0002\ncn0003 cn0004\n```\n").stdout
    assert "pairs.md, line 3: 'cn0009'" in sweep("cn0001 cn0002\n\ncn0003 cn0009\n").stderr
