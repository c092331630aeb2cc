#include "fabscope/core/assessment_output.hpp"

#include <gmock/gmock.h>

#include "fabscope/core/folding.hpp"

namespace fabscope {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Finding slow_port(const std::string& name, double gbps = 100) {
  return {.symptom = Symptom::slow, .subjects = {name}, .measured = gbps, .expected = 400, .unit = "Gb/s"};
}

std::vector<std::string> folded_headlines(const std::vector<Finding>& findings) {
  std::vector<std::string> lines;
  for (const FoldedFinding& folded : fold_findings(findings)) lines.push_back(headline(folded.finding));
  return lines;
}

TEST(FindingId, DependsOnTheFaultAndNotOnHowItWasSeen) {
  const Finding cable{.kind = FindingKind::link, .candidates = {{"a:1", "b:1"}, {"b:2", "c:1"}}};
  Finding other{.kind = FindingKind::link,
                .direction = Direction::tx,
                .candidates = {{"c:1", "b:2"}, {"b:1", "a:1"}},
                .evidence = "other words",
                .place = "leaf",
                .measured = 3};
  EXPECT_EQ(finding_id(cable), finding_id(other));
  other.candidates = {{"a:1"}, {"b:1", "b:2", "c:1"}};
  EXPECT_NE(finding_id(cable), finding_id(other));

  const std::string id = finding_id(slow_port("cn1/ib:1"));
  EXPECT_EQ(id, "559d2afdfa") << "ids are kept outside the program";
  EXPECT_NE(id, finding_id(slow_port("cn1/ib:2")));
  EXPECT_NE(id, finding_id({.symptom = Symptom::dead, .subjects = {"cn1/ib:1"}}));
  EXPECT_NE(id, finding_id({.symptom = Symptom::slow, .subjects = {"cn1/ib:1"}, .check = "link-rate"}));
}

TEST(FindingHosts, AreThoseOfItsPortsOrCandidates) {
  EXPECT_THAT(hosts_named_by({.candidates = {{"cn10/a:1"}, {"cn2/a:1"}, {"cn2/b:1"}}}),
              ElementsAre("cn2", "cn10"));
  EXPECT_THAT(hosts_named_by({.kind = FindingKind::rail, .subjects = {"cn1", "cn2"}}),
              ElementsAre("cn1", "cn2"));
  EXPECT_THAT(hosts_named_by({.kind = FindingKind::link, .subjects = {"0x1:1", "0x2:1"}}), ElementsAre());
}

TEST(Headline, UsesHostlistsAndPlaces) {
  EXPECT_EQ(headline({.kind = FindingKind::group, .subjects = {"cn3/a:1", "gpu/a:1", "cn1/a:1", "x,y/a:1"}}),
            "group x,y/a:1, cn[1,3]/a:1, gpu/a:1: dead");
  EXPECT_EQ(
      headline({.kind = FindingKind::pair, .direction = Direction::tx, .subjects = {"cn2/a:1", "cn1/a:1"}}),
      "pair cn2/a:1, cn1/a:1: dead (tx)");
  EXPECT_EQ(
      headline({.kind = FindingKind::link, .subjects = {"0x1:1", "0x2:7"}, .place = "leaf:1 - spine:7"}),
      "link leaf:1 - spine:7: dead");
}

TEST(Folding, JoinsFindingsThatDifferOnlyInTheHost) {
  EXPECT_THAT(folded_headlines({slow_port("cn1/a:1"), slow_port("cn2/b:1"), slow_port("cn3/a:1", 200),
                                slow_port("cn2/a:1", 102)}),
              ElementsAre("port cn[1-2]/a:1: slow", "port cn2/b:1: slow", "port cn3/a:1: slow"));
  std::vector<Finding> unlike(7, slow_port("cn2/a:1"));
  unlike[0].symptom = Symptom::errors;
  unlike[1].direction = Direction::rx;
  unlike[2].advice = "other";
  unlike[3].measured = no_figure;
  unlike[4].expected = 200;
  unlike[5].check = unlike[6].check = "firmware";
  unlike[6].evidence = "another version";
  unlike.push_back(slow_port("cn1/a:1"));
  EXPECT_EQ(fold_findings(unlike).size(), unlike.size());
}

TEST(AssessmentText, NamesEveryFoldedPortEvenWhereNoHostlistFits) {
  Assessment assessment;
  for (const char letter : std::string("abcdefghij"))
    assessment.findings.push_back(slow_port(letter + std::string("/ib:1")));
  const std::string text = assessment_text(assessment);
  EXPECT_THAT(text, Not(HasSubstr(" 2. ")));
  for (const Finding& finding : assessment.findings) EXPECT_THAT(text, HasSubstr(finding.subjects[0]));
}

Assessment with_everything() {
  Assessment assessment{
      .verdict = Verdict::fail,
      .findings = {identified(slow_port("cn1/a:1")), identified(slow_port("cn2/a:1"))},
      .notes = {"a note"},
      .criteria = {{"bandwidth.min_gbps", 350, 349.996, "Gb/s", CriterionResult::broken},
                   {"pairs", 1047552, no_figure, "", CriterionResult::unproven, "a remedy"}},
      .rails = {{1, "write_bw", 392.5, "Gb/s"}}};
  for (int host = 1; host < 10; ++host)
    assessment.suspects.push_back({"s" + std::to_string(host), "d", "read_bw"});
  return assessment;
}

TEST(AssessmentText, HasTheCriteriaAndTheFirstSuspects) {
  const std::string text = assessment_text(with_everything());
  EXPECT_THAT(text, ContainsRegex("bandwidth.min_gbps +350 Gb/s +349.996 Gb/s +broken\n"));
  EXPECT_THAT(text, ContainsRegex("pairs +1047552 +- +unproven\n"));
  for (const char* part : {"a remedy", "a note", "cn[1-2]/a:1", "s1 "}) EXPECT_THAT(text, HasSubstr(part));
  EXPECT_THAT(text, Not(HasSubstr("s9 ")));
}

TEST(AssessmentJson, HasEveryPartAndNullForNoFigure) {
  std::string json = assessment_json(with_everything());
  std::erase_if(json, [](char letter) { return letter == ' ' || letter == '\n'; });
  for (
      const char* part :
      {R"({"name":"pairs","limit":1047552.0,"measured":null,"unit":"","result":"unproven","remedy":"aremedy","memory":"host"})",
       R"({"src":"s9","dst":"d","test":"read_bw","memory":"host"})",
       R"("rails":[{"rail":1,"test":"write_bw","median":392.5,"unit":"Gb/s","memory":"host"}])",
       R"("notes":["anote"])",
       R"("direction":null,"subjects":["cn2/a:1"],"hosts":["cn2"],"measured":100.0,"expected":400.0,"unit":"Gb/s")"})
    EXPECT_THAT(json, HasSubstr(part));
  EXPECT_THAT(json, HasSubstr("\"id\":\"" + finding_id(slow_port("cn2/a:1"))));
}

}  // namespace
}  // namespace fabscope
