#include <gmock/gmock.h>

#include "fabscope/retest/retest.hpp"
#include "unit/verdict/scripted_run.hpp"

// Routers that the model does not have. Leaf L's cable to spine S is 10.L.S.0/31, and cable 1.2 is slow.
namespace fabscope::scripted {
namespace {

struct Routers {
  enum class Answer : std::uint8_t { by_31, by_30, by_own_address, never };

  std::uint32_t leaves = 3;
  Answer answer = Answer::by_31;
  bool sprays = false;
  bool hashes_queue_pair = false;
  bool slow_only_upwards = false;
  std::array<const char*, 2> times{"", ""};  // of flows that leave leaf 1, and of the others

  static std::uint32_t leaf_of(EndpointId id) { return id / 4; }
  static std::uint32_t spine_of(EndpointId src, EndpointId dst, std::uint64_t label) {
    return mix_bits(label << 32 | src << 16 | dst) % 4;
  }

  [[nodiscard]] double share(const Measurement& row) const {
    const bool crosses = leaf_of(row.src) != leaf_of(row.dst) &&
                         (leaf_of(row.src) == 1 || (leaf_of(row.dst) == 1 && !slow_only_upwards));
    return crosses && spine_of(row.src, row.dst, row.flow_label + (hashes_queue_pair ? 1U << 20 : 0)) == 2
               ? 0.3
               : 1;
  }

  [[nodiscard]] Event trace(const Round& round, EndpointId src, EndpointId dst, std::uint32_t label) const {
    const std::uint32_t spine = spine_of(src, dst, label + (sprays ? round.index << 20 : 0));
    const int first = answer == Answer::by_30 ? 1 : 0;
    std::string hops = fmt::format("10.{}.9.1", leaf_of(src));
    if (leaf_of(src) != leaf_of(dst)) {
      hops += answer == Answer::by_own_address ? fmt::format(" 10.9.0.{} 10.8.0.{}", spine, leaf_of(dst))
                                               : fmt::format(" 10.{}.{}.{} 10.{}.{}.{}", leaf_of(src), spine,
                                                             first + 1, leaf_of(dst), spine, first);
    }
    return {EventKind::traced,
            src,
            round.index,
            0,
            round.steps.empty() ? "" : times.at(leaf_of(src) == 1 ? 0 : 1),
            dst,
            label,
            answer == Answer::never ? "" : hops};
  }
};

Assessment traced_verdict(const Routers& routers, Transport transport = Transport::verbs) {
  MemoryRun run = cluster(4 * routers.leaves);
  run.run_info.settings.measure.transport = transport;
  for (Endpoint& port : run.run_info.endpoints) port.link_layer = LinkLayer::roce;
  const Script script = bandwidth_times([&](const Measurement& row) { return routers.share(row); });
  sweep(run, script);
  std::uint32_t index = 1000;
  for (unsigned wave = 0; const std::unique_ptr<Planner> planner = plan_retest(run, {}, wave, 0); ++wave) {
    while (std::optional<Round> round = planner->next()) {
      round->index = index++;
      for (const Connection& one : round->traces ? round->connections : std::vector<Connection>{}) {
        run.event_log.push_back(routers.trace(*round, one.first, one.second, one.flow_label));
        run.event_log.push_back(routers.trace(*round, one.second, one.first, one.flow_label));
      }
      for (const Step& step : round->traces ? std::vector<Step>{} : round->steps) {
        for (const Flow& flow : step.flows) run.rows.push_back(filled(blank_row(*round, step, flow), script));
      }
    }
  }
  return analyze_run(run, {}).assessment;
}

void expect_cable(const Routers& routers, const std::string& line) {
  const std::vector<Finding> findings = traced_verdict(routers).findings;
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(headline(findings.front()), line);
}

void expect_no_cable(const Assessment& assessment, const char* note) {
  EXPECT_EQ(assessment.verdict, Verdict::fail);
  EXPECT_EQ(std::ranges::count(assessment.findings, FindingKind::link, &Finding::kind), 0);
  EXPECT_THAT(assessment.notes, testing::Contains(testing::HasSubstr(note)));
}

TEST(Tracing, NamesTheCableHoweverRoutersAnswer) {
  expect_cable({}, "link 10.1.2.0, 10.1.2.1: slow (both)");
  expect_cable({.answer = Routers::Answer::by_30}, "link 10.1.2.1, 10.1.2.2: slow (both)");
  expect_cable({.answer = Routers::Answer::by_own_address}, "link 10.8.0.1, 10.9.0.2: slow (both)");
  expect_cable({.slow_only_upwards = true}, "link 10.1.2.0, 10.1.2.1: slow (tx)");
}

TEST(Tracing, BetweenTwoLeavesOnlyOneQueueNamesOneCable) {
  expect_cable({.leaves = 2, .times = {"90/95 90/9000 90/9100", "90/95 90/99 90/9100"}},
               "link 10.1.2.0, 10.1.2.1: slow (both)");
  for (const char* times : {"", "90/95 90/4500 90/9000", "900/950 900/2000 900/2000"}) {
    const std::vector<Finding> findings = traced_verdict({.leaves = 2, .times = {times, times}}).findings;
    ASSERT_EQ(findings.size(), 1);
    EXPECT_EQ(findings.front().candidates,
              (std::vector<std::vector<std::string>>{{"10.0.2.0", "10.0.2.1"}, {"10.1.2.0", "10.1.2.1"}}));
  }
}

TEST(Tracing, SaysWhyItNamesNothing) {
  expect_no_cable(traced_verdict({.answer = Routers::Answer::never}), "no router answered");
  expect_no_cable(traced_verdict({.sprays = true}), "took different paths");
  expect_no_cable(traced_verdict({}, Transport::cm), "source ports are not known");
  for (const std::uint32_t leaves : {2, 3, 4})
    expect_no_cable(traced_verdict({.leaves = leaves, .hashes_queue_pair = true}), "named no cable");
}

}  // namespace
}  // namespace fabscope::scripted
