#include "fabscope/formats/formats.hpp"

#include <gmock/gmock.h>

namespace fabscope {
namespace {

using testing::HasSubstr;

Analysis with_dead_hosts(const std::vector<std::string>& hosts) {
  Analysis analysis{.assessment = {.verdict = Verdict::fail, .notes = {"a note"}}};
  for (const std::string& host : hosts) {
    analysis.assessment.findings.push_back({.kind = FindingKind::host, .subjects = {host}});
    analysis.scopes.push_back({.hosts_at_fault = {host}});
  }
  return analysis;
}

TEST(Formats, NamesStayText) {
  const Analysis analysis = with_dead_hosts({"a<b>&\"c\n[1-9]"});
  EXPECT_EQ(drain_commands(analysis), "# not a Slurm node name: a<b>&\"c\\x0a[1-9]\n");
  EXPECT_THAT(junit_xml(analysis.assessment), HasSubstr("a&lt;b&gt;&amp;&quot;c\\x0a"));
  EXPECT_EQ(suspects_csv({.suspects = {{"=a", "b,c", "write_bw"}}}), "src,dst,test\n'=a,\"b,c\",write_bw\n");
}

TEST(Formats, ThoseForScriptsFoldNoFindingAndCarryNoNote) {
  Analysis analysis = with_dead_hosts({"cn1", "cn2"});
  analysis.good_hosts = {"cn3", "cn4"};
  EXPECT_EQ(drain_commands(analysis),
            "scontrol update NodeName=cn1 State=DRAIN Reason='fabscope: host dead'\n"
            "scontrol update NodeName=cn2 State=DRAIN Reason='fabscope: host dead'\n");
  EXPECT_EQ(good_hosts_text(analysis), "cn[3-4]\n");
  EXPECT_EQ(suspects_csv(analysis.assessment), "src,dst,test\n");
}

TEST(Junit, HasACaseForEachCriterionAndFinding) {
  Assessment assessment = with_dead_hosts({"cn1"}).assessment;
  assessment.criteria = {{"one", 1, 2, "us", CriterionResult::met},
                         {"two", 350, 197, "Gb/s", CriterionResult::broken},
                         {.name = "three", .remedy = "a remedy"}};
  const std::string xml = junit_xml(assessment);
  EXPECT_THAT(xml, HasSubstr(R"(tests="4" failures="2" errors="1")"));
  EXPECT_THAT(xml, testing::ContainsRegex("name=\"two\">[^<]*<failure[^>]*350 Gb/s[^>]*197 Gb/s"));
  EXPECT_THAT(xml, testing::ContainsRegex("name=\"three\">[^<]*<error[^>]*>a remedy<"));
  EXPECT_THAT(xml, HasSubstr("a note"));
}

TEST(Junit, OnlyAPassLooksGreen) {
  const std::vector<Criterion> met{{.name = "one", .result = CriterionResult::met}};
  for (const std::vector<Criterion>& criteria : {met, std::vector<Criterion>{}}) {
    EXPECT_THAT(junit_xml({.verdict = Verdict::pass, .criteria = criteria}),
                HasSubstr(R"(tests="1" failures="0" errors="0")"));
    EXPECT_THAT(junit_xml({.verdict = Verdict::fail, .criteria = criteria}), HasSubstr(R"(failures="1")"));
    EXPECT_THAT(junit_xml({.verdict = Verdict::incomplete, .criteria = criteria}),
                HasSubstr(R"(errors="1")"));
  }
}

}  // namespace
}  // namespace fabscope
