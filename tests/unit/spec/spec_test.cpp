#include "fabscope/spec/spec.hpp"

#include <regex>

#include "unit/input/text_samples.hpp"

namespace fabscope::text_samples {
namespace {

TEST(Spec, ReadsEveryKey) {
  const Spec spec = parse_spec(text(R"(name = "Phase 2"
[cluster]
hosts = ["cn[1-2]", "cn2,gpu1"]
ports_per_host = 8
min_coverage = "75%"
[fabric]
oversubscription = "3:2"
routing = "Static"
service_level = 3
traffic_class = 106
[Bandwidth]
MIN_GBPS = 350
min-fraction-of-link = 0.9
min_fraction_of_peers = 0.95
[latency]
max_us = 3.5
max_ratio_to_peers = 1.2
[tail]
max_p99_us = 9
max_ratio_to_median = 4
[counters]
Symbol_Error = 0
RcResend = 12
)"));
  EXPECT_EQ(spec.name, "Phase 2");
  EXPECT_EQ(spec.hosts, (std::vector<std::string>{"cn1", "cn2", "gpu1"}));
  EXPECT_EQ(spec.ports_per_host, 8U);
  EXPECT_EQ(spec.min_coverage, 0.75);
  EXPECT_EQ(spec.oversubscription, 1.5);
  EXPECT_EQ(spec.routing, Routing::fixed);
  EXPECT_EQ(spec.service_level, 3);
  EXPECT_EQ(spec.traffic_class, 106);
  EXPECT_EQ(spec.bandwidth.min_gbps, 350);
  EXPECT_EQ(spec.bandwidth.min_fraction_of_link, 0.9);
  EXPECT_EQ(spec.bandwidth.min_fraction_of_peers, 0.95);
  EXPECT_EQ(spec.latency.max_us, 3.5);
  EXPECT_EQ(spec.latency.max_ratio_to_peers, 1.2);
  EXPECT_EQ(spec.tail.max_p99_us, 9);
  EXPECT_EQ(spec.tail.max_ratio_to_median, 4);
  EXPECT_EQ(spec.counters, (std::map<std::string, std::uint64_t>{{"RcResend", 12}, {"symbol_error", 0}}));
}

TEST(Spec, ReadsLoadLinksFirmwareAndGroups) {
  const Spec spec = parse_spec(text(R"([fabric]
min_bisection_gbps = 180
[[group]]
name = "storage"
hosts = "st[1-2]"
ports_per_host = 2
link_gbps = 100
firmware = "16.35.2000"
min_gbps = 90
min_loaded_gbps = 45
max_us = 6
[ports]
link_gbps = 400
firmware = ["28.39.1002", "28.40.1000"]
[[Group]]
hosts = ["login1", "login2"]
min_gbps = 20
[bandwidth]
min_loaded_gbps = 300
)"));
  EXPECT_EQ(spec.min_bisection_gbps, 180);
  EXPECT_EQ(spec.bandwidth.min_loaded_gbps, 300);
  EXPECT_EQ(spec.bandwidth.min_gbps, std::nullopt);
  EXPECT_EQ(spec.ports.link_gbps, 400);
  EXPECT_THAT(spec.ports.firmware, testing::ElementsAre("28.39.1002", "28.40.1000"));
  ASSERT_EQ(spec.groups.size(), 2U);
  const HostGroup& storage = spec.groups[0];
  EXPECT_EQ(storage.name, "storage");
  EXPECT_THAT(storage.hosts, testing::ElementsAre("st1", "st2"));
  EXPECT_EQ(storage.ports_per_host, 2U);
  EXPECT_EQ(storage.ports.link_gbps, 100);
  EXPECT_THAT(storage.ports.firmware, testing::ElementsAre("16.35.2000"));
  EXPECT_EQ(storage.min_gbps, 90);
  EXPECT_EQ(storage.min_loaded_gbps, 45);
  EXPECT_EQ(storage.max_us, 6);
  EXPECT_EQ(spec.groups[1].name, "login[1-2]");
  EXPECT_EQ(spec.groups[1].min_gbps, 20);
  EXPECT_EQ(spec.groups[1].max_us, std::nullopt);
}

TEST(Spec, KeepsGroupsOnOneLineApart) {
  const Spec spec = parse_spec(text(R"(group = [{hosts = "a", min_gbps = 1}, {hosts = "b", min_gbps = 2}])"));
  ASSERT_EQ(spec.groups.size(), 2U);
  EXPECT_EQ(spec.groups[0].min_gbps, 1);
  EXPECT_EQ(spec.groups[1].min_gbps, 2);
}

TEST(Spec, TakesATitleAndDecimalCommas) {
  const Spec spec =
      parse_spec(text("\xef\xbb\xbf"
                      "Limits, hall 2\r\n\r\n[latency]\r\nmax_us = 2,5  # one way\r\n"));
  EXPECT_EQ(spec.latency.max_us, 2.5);
  EXPECT_THAT(spec.notes, testing::ElementsAre(testing::HasSubstr("skipped 1 line")));
}

TEST(Spec, NamesTheLineAndTheFix) {
  std::string deep = "a";
  for (int part = 0; part < 100000; ++part) deep += ".a";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"[bandwidth]\nmin_gpbs = 1", "line 2: unknown key 'min_gpbs' in [bandwidth]; did you mean min_gbps?"},
      {"hosts = \"a\"", "line 1: unknown key 'hosts'; did you mean hosts under [cluster]?"},
      {"[counters]\nmax_us = 1", "did you mean max_us under [latency]?"},
      {"[latency]\ncolour = 1", "the keys there are max_us, max_ratio_to_peers"},
      {"\n[latancy]", "line 2: unknown section 'latancy'; did you mean [latency]?"},
      {"[counters]\nsymbol_errors = 0", "did you mean symbol_error?"},
      {"[bandwidth]\nmin_gbps = \"fast\"", "line 2: min_gbps must be a number"},
      {"[bandwidth]\nmin_gbps = nan", "must be a number"},
      {"[bandwidth]\nmin_fraction_of_link = 90", "a fraction from 0 to 1"},
      {"[bandwidth]\nmin_gbps = 1,000", "with a decimal point"},
      {"[cluster]\nhosts = cn[1-4]", "text takes quotes"},
      {"[cluster]\nhosts = \"n[1-99999999]\"", "line 2: the hostlist 'n[1-99999999]' expands beyond"},
      {"[fabric]\nservice_level = 16", "from 0 to 15"},
      {"[fabric]\nrouting = \"ecmp\"", "\"static\" or \"adaptive\""},
      {"[latency]\nmax_us = 1\nMAX_US = 2", "line 3: 'MAX_US' is set on line 2 already"},
      {"[latency]\nmax_us 3", "start a comment with #"},
      {"[ports]\nfirmware = 28.39", "line 2: firmware must be a version in quotes"},
      {"[ports]\nfirmware = []", "line 2: firmware must be"},
      {"[ports]\nfirmware = 28.39.1002", "text takes quotes"},
      {"[bandwidth]\nlink_gbps = 400", "link_gbps under [ports]?"},
      {"[group]\nhosts = \"a\"", "line 1: write this heading as [[group]]"},
      {"[[ports]]\nlink_gbps = 400", "line 1: write this heading as [ports]"},
      {"[[groups]]\nhosts = \"a\"", "did you mean [[group]]?"},
      {"[[group]]\nhosts = \"a\"\nmin_gpbs = 1",
       "line 3: unknown key 'min_gpbs' in [[group]]; did you mean min_gbps?"},
      {"[[group]]\nhosts = \"a\"\n[[group]]\nmin_gbps = 1", "line 3: this group needs hosts"},
      {"[[group]]\nhosts = \"a,b\"\n[[group]]\nhosts = \"b\"", "line 3: 'b' is in the group on line 1"},
      {"# nothing", "sets nothing"},
      {deep + " = 1", "nest deeper"},
      {"a = " + std::string(100000, '['), "not valid TOML"}};
  for (const auto& entry : cases) {
    EXPECT_THAT(refusal([&] { parse_spec(text(entry.first)); }), testing::HasSubstr(entry.second));
  }
}

TEST(Spec, TheShippedSpecsHoldWithTheirOptionalKeysToo) {
  for (const auto& [name, link_gbps] :
       {std::pair("hdr", 200), {"ndr", 400}, {"roce-100g", 100}, {"roce-400g", 400}}) {
    const std::string bytes = read_text_file(std::string("jobs/") + name + ".toml").text;
    const double least_gbps = parse_spec(text(bytes)).bandwidth.min_gbps.value_or(0);
    EXPECT_GT(least_gbps, 0.8 * link_gbps);
    EXPECT_LT(least_gbps, 0.9 * link_gbps);
    const Spec whole =
        parse_spec(text(std::regex_replace(bytes, std::regex(R"(\n# (\w+ = |\[\[))"), "\n$1")));
    EXPECT_EQ(whole.hosts.size(), 128U);
    EXPECT_EQ(whole.ports.link_gbps, link_gbps);
    EXPECT_EQ(whole.groups.size(), 1U);
  }
}

}  // namespace
}  // namespace fabscope::text_samples
