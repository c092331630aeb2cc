#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "../../../analysis/report/cells.hpp"
#include "../../../analysis/report/html.hpp"
#include "../../../analysis/report/sections.hpp"
#include "fabscope/core/random.hpp"

namespace fabscope::report {
namespace {

TEST(Html, TextNeverBecomesMarkupOrASlot) {
  EXPECT_EQ(html("<p>{} {} {}</p>", "<b a=\"&'\">{}", html("<i>{}</i>", 1234567), "\x1b\xff").markup(),
            "<p>&#60;b a=&#34;&#38;&#39;&#34;&#62;{} <i>1,234,567</i> \\x1b\\xff</p>");
}

TEST(CriteriaSection, HasEachClauseItsRemedyAndTheSuspectsAsText) {
  const Assessment assessment{.criteria = {{"<min_gbps>", 350, 197.2, "Gb/s", CriterionResult::broken},
                                           {.name = "bisection", .remedy = "--pattern <bisection>"}},
                              .suspects = {{"<a>", "b", "write_bw"}}};
  const std::string markup = criteria_section(assessment).markup();
  for (const char* part : {"&#60;min_gbps", "350 Gb/s", "197.2 Gb/s", ">broken<", ">unproven<",
                           "--pattern &#60;bisection", "&#60;a&#62;"})
    EXPECT_THAT(markup, testing::HasSubstr(part));
}

Cell kept_of(fabscope::Test test, const std::vector<Cell>& readings) {
  CellCollector collector(test);
  for (const Cell& reading : readings) collector.add(reading);
  EXPECT_EQ(collector.cells().size(), 1U);
  return collector.cells().at(0);
}

TEST(CellCollector, KeepsTheWorstReadingOfTheLatestJobThatTriedThePair) {
  const Cell failed{.outcome = {Status::timeout}};
  const Cell skipped_later{.outcome = {Status::skipped}, .job = 1};
  const std::vector<Cell> values{{.value = 2}, {.value = 3}, {.value = 1}, {.value = 2}};
  EXPECT_EQ(kept_of(fabscope::Test::send_lat, values).value, 3);
  EXPECT_EQ(kept_of(fabscope::Test::write_bw, values).value, 1);
  EXPECT_EQ(kept_of(fabscope::Test::write_bw, {{.value = 2}, failed, {.value = 1}}).outcome, failed.outcome);
  EXPECT_EQ(kept_of(fabscope::Test::write_bw, {failed, {.value = 5, .job = 1}}).value, 5);
  EXPECT_EQ(kept_of(fabscope::Test::write_bw, {failed, skipped_later}).outcome, failed.outcome);
}

TEST(EncodeCells, RoundsMoreCoarselyOnlyToMeetItsBudget) {
  Random random(1);
  std::vector<Cell> cells;
  for (std::uint32_t index = 0; index < 10000; ++index) {
    cells.push_back({index / 100, index % 100, static_cast<float>(1 + 0.2 * random.uniform())});
  }
  OutcomeCodes outcomes;
  const EncodedCells fine = encode_cells(cells, 0, 100, 1000000, outcomes);
  const EncodedCells coarse = encode_cells(cells, 0, 100, fine.codes.size() * 2 / 3, outcomes);
  EXPECT_EQ(fine.step, 0.001);
  EXPECT_LE(coarse.codes.size(), fine.codes.size() * 2 / 3);
  EXPECT_LE(encode_cells(cells, 0, 100, 1, outcomes).step, 0.04);
}

TEST(OutcomeCodes, KeepTheStatusAndNeverReachTheValues) {
  OutcomeCodes outcomes;
  for (int number = 0; number < 3000; ++number) {
    const auto status = static_cast<Status>(1 + number % 12);
    const std::uint16_t code = outcomes.code_of(errno_failure(status, Stage::connect, number));
    ASSERT_LT(code, first_value_code);
    ASSERT_EQ(outcomes.outcomes().at(code).status, status);
  }
}

}  // namespace
}  // namespace fabscope::report
