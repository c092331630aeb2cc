#include "fabscope/fabric/survey_files.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "fabric_samples.hpp"

namespace fabscope::text_samples {
namespace {

using enum SwitchCounter;

Surveys imported(const std::vector<std::string>& texts) {
  std::vector<SiteFile> files;
  for (const std::string& one : texts) files.emplace_back(text(one));
  return import_surveys(std::move(files)).surveys;
}

std::string import_refusal(const std::vector<std::string>& texts) {
  return refusal([&] { imported(texts); });
}

// "leaf-1 port 5"
SurveyedPort surveyed(const Survey& survey, const std::string& name) {
  for (const SurveyedPort& port : survey.ports) {
    if (survey.fabric.describe(port.at) == name) return port;
  }
  ADD_FAILURE() << name << " is not listed";
  return {};
}

std::set<std::string> links_of(const Fabric& fabric) {
  std::set<std::string> links;
  const auto name = [&](PortRef at) { return fmt::format("{}:{}", fabric.nodes[at.node].name, at.port); };
  for (LinkId link = 0; link < fabric.link_count(); ++link) {
    const Cable& cable = fabric.cables[cable_of(link)];
    links.insert(fmt::format("{} {} {}x{}", name(fabric.source(link)), name(fabric.target(link)), cable.lanes,
                             cable.speed));
  }
  return links;
}

class SurveyFiles : public testing::Test {
 protected:
  const std::string cabling_ = sample("topology/plain.txt").text;
  const std::string links_ = sample("iblinkinfo/default.txt").text;
  const std::string errors_ = sample("ibqueryerrors/errors.txt").text;
  const std::string traffic_ = sample("ibqueryerrors/traffic.txt").text;
  const std::string database_ = sample("db_csv/ibdiagnet2.db_csv").text;
  const std::string rates_ = sample("net_dump_ext/ibdiagnet2.net_dump_ext").text;
};

TEST_F(SurveyFiles, EachFormOfIblinkinfoHasIbnetdiscoversCablesButThePulledOne) {
  std::set<std::string> expected = links_of(parse_topology(text(cabling_)));
  EXPECT_EQ(expected.erase("leaf-2:6 spine-2:2 4xSDR") + expected.erase("spine-2:2 leaf-2:6 4xSDR"), 2U);
  for (const std::string form : {"default", "lines", "switches-only"}) {
    const TextFile file = sample("iblinkinfo/" + form + ".txt");
    const auto survey = imported({file.text}).at(0);
    EXPECT_EQ(links_of(survey->fabric), expected) << form;
    EXPECT_EQ(links_of(parse_topology(file)), expected) << form;
    EXPECT_EQ(survey->fabric.count(NodeKind::network_switch), 4U);
    EXPECT_EQ(surveyed(*survey, "spine-2 port 2").state, LinkState::down);
    EXPECT_EQ(surveyed(*survey, "leaf-2 port 6").physical_state, "Polling");
    EXPECT_EQ(survey->origin, Origin::imported);
    EXPECT_TRUE(std::isnan(survey->taken_seconds));
  }
}

TEST_F(SurveyFiles, CouldBeIsWhatIsSupportedAndNotWhatIsEnabled) {
  const std::string two =
      "Switch: 0x10 a:\n 1 1[  ] ==( 2X 10.0 Gbps (FDR10) Initialize/  LinkUp) (HOQ:0 VL_Stall:7)==> 2 9[ 3] "
      "\"b\" "
      "(Could be 4X Could be 106.25 Gbps)\n"
      " 1 2[  ] ==( 4X 53.125 Gbps Active/  LinkUp)==>  \"Port not available\"\n"
      "Switch 0x20 b:\n 2 9[ 3] ==( 2X 10.0 Gbps (FDR10) Initialize/  LinkUp)==> 1 1[  ] \"a\" ( )\n";
  const auto survey = imported({two}).at(0);
  EXPECT_THAT(links_of(survey->fabric), testing::ElementsAre("a:1 b:9 2xFDR10", "b:9 a:1 2xFDR10"));
  const SurveyedPort port = surveyed(*survey, "a port 1");
  EXPECT_EQ(
      std::tuple(port.state, port.supported_lanes, port.supported_speed, port.enabled_lanes, port.unanswered),
      std::tuple(LinkState::init, 4U, "NDR", 0U, false));
  EXPECT_TRUE(surveyed(*survey, "a port 2").unanswered);
}

TEST_F(SurveyFiles, IblinkinfoWithoutLidsGoesByNamesOrIsRefused) {
  const auto pair = [](int guid, const std::string& host, const std::string& leaf) {
    return fmt::format(
        "CA: {1}:\n 0x{0}1 0 1[] ==( 4X 2.5 Gbps Initialize/LinkUp)==> 0 7[] \"{2}\" ( )\n"
        "Switch: 0x{0}2 {2}:\n 0 7[] ==( 4X 2.5 Gbps Initialize/LinkUp)==> 0 1[] \"{1}\" ( )\n",
        guid, host, leaf);
  };
  EXPECT_TRUE(
      links_of(imported({pair(1, "a", "s") + pair(2, "b", "s")}).at(0)->fabric).contains("b:1 s:7 4xSDR"));
  EXPECT_THAT(import_refusal({pair(1, "a", "s") + pair(2, "a", "s")}), HasSubstr("use iblinkinfo -l"));
}

TEST_F(SurveyFiles, ACutFileIsRefusedOrSaysSo) {
  for (const std::string& whole : {links_, sample("iblinkinfo/lines.txt").text}) {
    const std::size_t last_link = whole.rfind('\n', whole.rfind("LinkUp"));
    for (std::size_t end = 1; end <= last_link; end += 37)
      EXPECT_NE(import_refusal({whole.substr(0, end)}), "accepted") << end;
  }
  EXPECT_THAT(imported({errors_.substr(0, errors_.find("##"))}).at(0)->cut_short, HasSubstr("summary"));
  EXPECT_THAT(import_refusal({errors_.substr(0, errors_.rfind("== 1234") + 5)}), HasSubstr("cut short"));
  EXPECT_THAT(import_refusal({database_.substr(0, database_.find("END_PM_INFO"))}), HasSubstr("cut short"));
  EXPECT_THAT(import_refusal({database_.substr(0, database_.find("START_LINKS"))}), HasSubstr("LINKS"));
  EXPECT_THAT(import_refusal({rates_.substr(0, rates_.find("3e-12"))}), HasSubstr("line 7"));
}

TEST_F(SurveyFiles, ErrorsAloneAreSwitchesWithoutCablesAndSumsAreNoPort) {
  const auto survey = imported({errors_}).at(0);
  EXPECT_TRUE(survey->lists_only_errors);
  EXPECT_EQ(survey->cut_short, "");
  EXPECT_EQ(census(survey->fabric), (std::vector<std::size_t>{3, 1, 0, 0}));
  EXPECT_EQ(survey->ports.size(), 4U);
  const SurveyedPort port = surveyed(*survey, "spine-1 port 2");
  EXPECT_EQ(port[symbol_error], 1234);
  EXPECT_GE(port[port_xmit_data], 123456789012);
  EXPECT_TRUE(std::isnan(port[link_downed]));
  EXPECT_EQ(surveyed(*survey, "leaf-2 port 6").state, LinkState::down);
  const std::string older = replaced(errors_, "LinkDownedCounter == 1", "LinkRecovers == 5");
  EXPECT_EQ(surveyed(*imported({older}).at(0), "leaf-2 port 6")[link_error_recovery], 5);
}

TEST_F(SurveyFiles, AListThatLeavesErrorsOutSaysSo) {
  const auto gap = [&](const std::string& from, const std::string& to) {
    return imported({cabling_, replaced(errors_, from, to)}).at(0)->cut_short;
  };
  EXPECT_EQ(gap("Suppressed:", "Suppressed: PortXmitWait"), "");
  EXPECT_THAT(gap("Suppressed:", "Suppressed: SymbolErrorCounter"), HasSubstr("symbol_error"));
  EXPECT_THAT(gap("## Suppressed:", "##  8 PMA query failures"), HasSubstr("8 of the queries"));
  EXPECT_THAT(gap("9 nodes checked", "1 nodes checked"), HasSubstr("covers 1 node"));
}

TEST_F(SurveyFiles, FilesOfOneMomentJoinWhicheverGuidsTheyUse) {
  for (const std::string& cables :
       {cabling_, links_, sample("topology/ports.txt").text, sample("iblinkinfo/switches-only.txt").text}) {
    const Surveys surveys = imported({errors_, cables, traffic_, sample("routes/dump_fts.txt").text});
    ASSERT_EQ(surveys.size(), 1U);
    const Survey& survey = *surveys[0];
    EXPECT_EQ(census(survey.fabric), census(parse_topology(text(cables))));
    EXPECT_TRUE(survey.lists_only_errors && survey.fabric.has_routes());
    const auto erring =
        std::ranges::find_if(survey.ports, [](const auto& port) { return port[port_rcv_errors] == 7; });
    ASSERT_NE(erring, survey.ports.end());
    EXPECT_EQ(survey.fabric.describe(survey.fabric.peer(erring->at)), "leaf-2 port 3");
    EXPECT_GT(surveyed(survey, "cn01 mlx5_0 port 1")[port_rcv_data], 0);
  }
  EXPECT_FALSE(imported({traffic_}).at(0)->lists_only_errors);
}

TEST_F(SurveyFiles, WhatComesTwiceStartsAnotherSurvey) {
  const Surveys surveys = imported({cabling_, links_, errors_, replaced(errors_, "== 1234", "== 1000")});
  ASSERT_EQ(surveys.size(), 3U);
  EXPECT_TRUE(surveys[0]->ports.empty());
  EXPECT_FALSE(surveys[0]->lists_only_errors);
  EXPECT_EQ(surveyed(*surveys[1], "spine-1 port 2")[symbol_error], 1234);
  EXPECT_EQ(surveyed(*surveys[2], "spine-1 port 2")[symbol_error], 1000);
  EXPECT_EQ(links_of(surveys[2]->fabric), links_of(surveys[1]->fabric));
}

TEST_F(SurveyFiles, OtherFabricsAndOtherFilesAreRefused) {
  const std::string foreign = replaced(replaced(errors_, "0x2000", "0x7000"), "0x1000", "0x8000");
  EXPECT_THAT(import_refusal({cabling_, foreign}), HasSubstr("shares no GUID"));
  EXPECT_THAT(import_refusal({rates_, foreign}), HasSubstr("shares no GUID"));
  EXPECT_TRUE(imported({cabling_, errors_.substr(errors_.find("##"))}).at(0)->lists_only_errors);
  EXPECT_THAT(import_refusal({cabling_, "a,b,1\n"}), HasSubstr("imported alone"));
  EXPECT_THAT(import_refusal({sample("routes/dump_fts.txt").text}), HasSubstr("need the cabling"));
  EXPECT_THAT(import_refusal({cabling_, sample("lldp/cn01.json").text}), HasSubstr("apart"));
}

TEST_F(SurveyFiles, DbCsvGivesCablesStatesAndTotals) {
  for (const std::string& form :
       {database_, replaced(database_, ",", ";"), replaced(database_, "\n", ",,\r\n")}) {
    const auto survey = imported({form}).at(0);
    EXPECT_EQ(census(survey->fabric), (std::vector<std::size_t>{2, 1, 1, 3}));
    EXPECT_EQ(survey->taken_utc, "2026-01-31T12:00:00Z");
    EXPECT_EQ(survey->taken_seconds, 1769860800);
    EXPECT_EQ(survey->fabric.cables[0].rate_gbps(), 400);
    EXPECT_EQ(survey->fabric.cables[1].rate_gbps(), 100);
    const SurveyedPort port = surveyed(*survey, "leaf-1 port 5");
    EXPECT_EQ(std::tuple(port.enabled_lanes, port.enabled_speed, port.fec),
              std::tuple(4U, "NDR", Fec::kp4_plr));
    EXPECT_EQ(port[symbol_error], 70000);
    EXPECT_EQ(port[port_xmit_data], 123456789012);
    EXPECT_TRUE(std::isnan(port[port_rcv_errors]));
    EXPECT_EQ(surveyed(*survey, "cn01 mlx5_0 port 1")[link_downed], 0);
    EXPECT_EQ(surveyed(*survey, "leaf-1 port 2").state, LinkState::down);
    EXPECT_TRUE(surveyed(*survey, "leaf-1 port 6").unanswered);
    EXPECT_EQ(survey->fabric.nodes[port.at.node].ports[0].lid, 4U);
  }
  EXPECT_EQ(parse_topology(text(database_)).cables.size(), 3U);
  EXPECT_EQ(imported({replaced(database_, " +0100", "")}).at(0)->taken_utc, "");
}

TEST_F(SurveyFiles, NoDamageToDbCsvRevealsAnMKey) {
  const std::string in_decimal = std::to_string(0x5ec2e75ec2e75ec2);
  for (std::size_t at = 0; at < database_.size(); ++at) {
    if (database_[at] != ',' && database_[at] != '\n' && database_[at] != '"') continue;
    const std::string before = database_.substr(0, at);
    const std::string without_cell =
        before + database_.substr(std::min(database_.find(database_[at], at + 1), database_.size()));
    for (const std::string& damaged :
         {before + database_.substr(at + 1), before + ",1" + database_.substr(at), without_cell,
          join(split(without_cell, '\n'), ",,\n"), database_.substr(at)}) {
      std::string said;
      said += refusal([&] {
        const auto survey = imported({damaged}).at(0);
        said = join(survey->fabric.notes, " ") + ibnetdiscover_text(survey->fabric);
      });
      EXPECT_THAT(said, testing::Not(testing::AnyOf(HasSubstr("5ec2e7"), HasSubstr(in_decimal)))) << at;
    }
  }
}

TEST_F(SurveyFiles, NetDumpExtGivesBitErrorRatesAndTheirFec) {
  for (const Surveys& surveys : {imported({rates_}), imported({database_, rates_})}) {
    ASSERT_EQ(surveys.size(), 1U);
    const SurveyedPort sound = surveyed(*surveys[0], "cn01 mlx5_0 port 1");
    EXPECT_EQ(std::tuple(sound.fec, sound.raw_ber, sound.effective_ber, sound.symbol_ber),
              std::tuple(Fec::low_latency_plr, 4e-9, 0.0, 0.0));
    const SurveyedPort poor = surveyed(*surveys[0], "leaf-1 port 5");
    EXPECT_EQ(std::tuple(poor.fec, poor.effective_ber, poor.symbol_ber),
              std::tuple(Fec::kp4_plr, 3e-12, 1e-13));
    EXPECT_TRUE(std::isnan(surveyed(*surveys[0], "leaf-1 port 2").raw_ber));
    EXPECT_EQ(surveyed(*surveys[0], "leaf-1 port 2").physical_state, "Polling");
  }
  EXPECT_THAT(import_refusal({replaced(rates_, "3e-12", "3e-1x")}), HasSubstr("no bit error rate"));
}

}  // namespace
}  // namespace fabscope::text_samples
