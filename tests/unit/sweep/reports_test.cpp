#include "../../../src/sweep/reports.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace fabscope::sweep {
namespace {

const Transfer some_transfer{.bytes = 1000, .messages = 1, .seconds = 1};

Round there_and_back() {
  return {.connections = {{4, 9}},
          .steps = {{Test::write_bw, 1000, Load::concurrent, {{0, false}}},
                    {Test::write_bw, 1000, Load::concurrent, {{0, true}}}}};
}

}  // namespace

TEST(Reports, AConnectionThatNeverConnectedHasItsRealCauseAndNoRows) {
  const Outcome down = failure(Status::port_down, Stage::setup, Reason::none, End::destination);
  const RankReport waited{.connections = {{0, failure(Status::timeout, Stage::probe), true}}};
  const RoundResult result = merge_reports(there_and_back(), {waited, {.connections = {{0, down, true}}}});
  EXPECT_EQ(result.connections.at(0).outcome, down);
  EXPECT_TRUE(result.measurements.empty());
}

TEST(Reports, AConnectionThatBreaksKeepsItsEarlierRows) {
  const Outcome down = failure(Status::port_down, Stage::measure, Reason::none, End::destination);
  const RoundResult result = merge_reports(
      there_and_back(), {{.flows = {{.transfer = some_transfer}}}, {.connections = {{0, down}}}});
  EXPECT_TRUE(result.measurements.at(0).outcome.ok());
  EXPECT_EQ(result.measurements.at(1).src, 9U);
  EXPECT_EQ(result.measurements.at(1).outcome, down.reversed());
}

TEST(Reports, CorruptionOutranksFiguresInEitherOrder) {
  const RankReport measured{.flows = {{.transfer = some_transfer}}};
  const RankReport checked{.flows = {{.outcome = failure(Status::corrupt, Stage::verify)}}};
  for (const auto& reports : {std::vector{measured, checked}, std::vector{checked, measured}}) {
    const Measurement row = merge_reports(there_and_back(), reports).measurements.at(0);
    EXPECT_EQ(row.outcome.status, Status::corrupt);
    EXPECT_TRUE(std::isnan(row.value()));
  }
}

TEST(Reports, ARowWithoutFiguresIsNeverOk) {
  const RoundResult result = merge_reports(there_and_back(), {{}, {}});
  EXPECT_FALSE(result.measurements.at(0).outcome.ok());
  EXPECT_FALSE(result.measurements.at(1).outcome.ok());
}

}  // namespace fabscope::sweep
