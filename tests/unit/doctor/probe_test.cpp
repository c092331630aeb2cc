#include "fabscope/doctor/probe.hpp"

#include <gmock/gmock.h>

#include "fabscope/core/assessment_output.hpp"
#include "unit/inventory/fixtures.hpp"

namespace fabscope::fixtures {
namespace {

struct Probed {
  Assessment assessment;
  std::size_t probes = 0;

  [[nodiscard]] std::string headlines() const {
    std::string text;
    for (const Finding& finding : assessment.findings) text += (text.empty() ? "" : "; ") + headline(finding);
    return text;
  }
};

// One rail, on which endpoint n is host n + 1. Pairs for which `is_hit` holds end with `status`.
Probed probed(int hosts, Status status, const std::function<bool(EndpointId, EndpointId)>& is_hit,
              Assessment before = {}) {
  const Rails rails = Cluster(hosts, 1, infiniband_port).rails();
  std::vector<ProbeResult> results;
  for (unsigned pass = 0;; ++pass) {
    const auto pairs = probe_pairs(rails, results, pass);
    if (pairs.empty()) break;
    std::vector<std::size_t> loads(hosts);
    for (const ProbePair& pair : pairs) {
      EXPECT_LE(std::max(++loads[pair.src], ++loads[pair.dst]), max_probes_per_endpoint);
      results.push_back({pair, is_hit(pair.src, pair.dst) ? failure(status, Stage::probe) : Outcome{}});
    }
  }
  add_probe_findings(rails, results, before);
  return {before, results.size()};
}

auto touching(EndpointId port) {
  return [port](EndpointId src, EndpointId dst) { return src == port || dst == port; };
}

TEST(Probe, TakesOnePairPerPortOnAHealthyFabric) {
  const Probed result = probed(1024, Status::ok, touching(0));
  EXPECT_EQ(result.probes, 1024U);
  EXPECT_EQ(result.assessment.verdict, Verdict::pass);
}

TEST(Probe, NamesASilentPortAndNotItsNeighbours) {
  EXPECT_EQ(probed(3, Status::timeout, touching(1)).headlines(), "port cn2/mlx5_0:1: dead (both)");
  const auto two = [](EndpointId src, EndpointId dst) {
    return touching(4)(src, dst) || touching(6)(src, dst);
  };
  EXPECT_EQ(probed(20, Status::timeout, two).headlines(),
            "port cn5/mlx5_0:1: dead (both); port cn7/mlx5_0:1: dead (both)");
  EXPECT_EQ(probed(2, Status::timeout, touching(1)).headlines(),
            "pair cn1/mlx5_0:1, cn2/mlx5_0:1: dead (both)");
}

TEST(Probe, ListsIslandsEvenWhereTheirHostsAlternate) {
  const Probed result =
      probed(9, Status::timeout, [](EndpointId src, EndpointId dst) { return src % 2 != dst % 2; });
  ASSERT_EQ(result.headlines(), "group cn[2,4,6,8]/mlx5_0:1: dead (both)");
  EXPECT_THAT(result.assessment.findings[0].evidence, testing::HasSubstr("cn[1,3,5,7,9]; cn[2,4,6,8]"));
  const Probed large =
      probed(1024, Status::timeout, [](EndpointId src, EndpointId dst) { return src % 2 != dst % 2; });
  ASSERT_EQ(large.assessment.findings.size(), 1U);
  EXPECT_EQ(large.assessment.findings[0].check, "probe-islands");
}

TEST(Probe, ADeadRailIsOneFindingAndNotQuadratic) {
  const Probed result = probed(1024, Status::timeout, [](EndpointId, EndpointId) { return true; });
  ASSERT_EQ(result.assessment.findings.size(), 1U);
  EXPECT_EQ(result.assessment.findings[0].kind, FindingKind::rail);
  EXPECT_EQ(result.assessment.findings[0].check, "probe-no-answer");
  EXPECT_LT(result.probes, 20U * 1024);
}

TEST(Probe, PlacesAnMtuMismatch) {
  const Probed port = probed(3, Status::mtu_mismatch, touching(0));
  ASSERT_EQ(port.headlines(), "port cn1/mlx5_0:1: config");
  EXPECT_EQ(port.assessment.findings[0].check, "probe-mtu");
  EXPECT_EQ(probed(6, Status::mtu_mismatch, [](EndpointId src, EndpointId dst) { return src / 4 != dst / 4; })
                .headlines(),
            "group cn[5-6]/mlx5_0:1: config");
  EXPECT_THAT(probed(3, Status::mtu_mismatch, [](EndpointId, EndpointId) { return true; }).headlines(),
              testing::StartsWith("rail "));
}

TEST(Probe, AFailureBetweenGoodPortsIsAPair) {
  EXPECT_EQ(
      probed(5, Status::timeout, [](EndpointId src, EndpointId dst) { return src + dst == 1; }).headlines(),
      "pair cn1/mlx5_0:1, cn2/mlx5_0:1: dead (both)");
}

TEST(Probe, DoesNotRepeatACauseThatTheHostChecksGave) {
  const Assessment before{Verdict::fail,
                          {{.kind = FindingKind::host, .symptom = Symptom::config, .subjects = {"cn2"}}}};
  EXPECT_EQ(probed(3, Status::no_resources, touching(1), before).headlines(), "host cn2: config");
  EXPECT_EQ(probed(3, Status::timeout, touching(1), before).headlines(),
            "port cn2/mlx5_0:1: dead (both); host cn2: config");
}

}  // namespace
}  // namespace fabscope::fixtures
