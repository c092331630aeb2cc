#include "listing.hpp"

#include <algorithm>
#include <array>
#include <ctime>

#include "fabscope/core/text.hpp"
#include "fabscope/input/table.hpp"
#include "scanner.hpp"

namespace fabscope {
namespace {

// "4X 53.125 Gbps", or either half.
LinkRate take_spelled_rate(Scanner scanner) {
  LinkRate rate;
  Scanner width = scanner;
  if (const std::uint64_t lanes = width.decimal().value_or(0); lanes <= 12 && width.take("x")) {
    rate.lanes = lanes;
    scanner = width;
  }
  rate.speed = speed_of_lane(scanner.rest());
  return rate;
}

// "6    4[  ]", where the brackets may hold a chassis's own number for the port.
std::optional<LinkLine::End> take_link_end(Scanner& scanner) {
  const std::uint64_t guid = scanner.take("0x") ? scanner.hexadecimal().value_or(0) : 0;
  const std::optional<std::uint64_t> lid = scanner.decimal();
  const std::optional<std::uint64_t> port = scanner.decimal();
  if (!lid || !port || !scanner.take("[") || !scanner.skip_past("]")) return std::nullopt;
  return LinkLine::End{.guid = guid, .lid = *lid, .port = *port};
}

}  // namespace

PortList::PortList(std::vector<SurveyedPort> ports) : ports_(std::move(ports)) {
  for (const SurveyedPort& port : ports_)
    index_.emplace(std::pair(port.at.node, port.at.port), index_.size());
}

SurveyedPort& PortList::operator[](PortRef at) {
  const auto [entry, is_new] = index_.emplace(std::pair(at.node, at.port), ports_.size());
  if (is_new) ports_.push_back({.at = at});
  return ports_[entry->second];
}

std::string speed_of_lane(std::string_view text) {
  static const std::map<std::uint64_t, const char*> by_whole_gbps{
      {2, "SDR"},  {5, "DDR"},   {10, "QDR"},  {14, "FDR"},  {25, "EDR"}, {50, "HDR"},
      {53, "HDR"}, {100, "NDR"}, {106, "NDR"}, {200, "XDR"}, {212, "XDR"}};
  if (Scanner(text).skip_past("fdr10")) return "FDR10";
  const auto found = by_whole_gbps.find(Scanner(text).decimal().value_or(0));
  return found == by_whole_gbps.end() ? "" : found->second;
}

LinkState parse_link_state(std::string_view text) {
  Scanner scanner(text);
  if (scanner.take("down")) return LinkState::down;
  if (scanner.take("ini")) return LinkState::init;
  if (scanner.take("arm")) return LinkState::armed;
  return scanner.take("act") ? LinkState::active : LinkState::unknown;
}

std::string physical_state_name(std::uint64_t number) {
  static constexpr std::array names{
      "",       "Sleep", "Polling", "Disabled", "PortConfigurationTraining", "LinkUp", "LinkErrorRecovery",
      "PhyTest"};
  return number < names.size() ? names[number] : "";
}

std::optional<SwitchCounter> counter_named(std::string_view title) {
  static constexpr std::array<std::string_view, switch_counter_count> older_names{"symbolerrors",
                                                                                  "linkrecovers",
                                                                                  "linkdowned",
                                                                                  "rcverrors",
                                                                                  "rcvremotephyserrors",
                                                                                  "rcvswrelayerrors",
                                                                                  "xmtdiscards",
                                                                                  "linkintegrityerrors",
                                                                                  "excbufoverrunerrors",
                                                                                  "vl15dropped",
                                                                                  "xmtwait",
                                                                                  "xmtdata",
                                                                                  "rcvdata"};
  std::string key = column_key(title);
  for (const std::string_view ending : {"extended", "ext", "counter"}) {
    if (key.ends_with(ending)) key.resize(key.size() - ending.size());
  }
  for (std::size_t counter = 0; counter < switch_counter_count; ++counter) {
    if (key == older_names[counter] || key == column_key(enum_names(SwitchCounter{})[counter]))
      return static_cast<SwitchCounter>(counter);
  }
  return std::nullopt;
}

Fec with_retransmission(Fec fec) {
  if (fec == Fec::kp4) return Fec::kp4_plr;
  return fec == Fec::low_latency ? Fec::low_latency_plr : fec;
}

void take_timestamp(std::string_view line, Survey& survey) {
  Scanner scanner(line);
  if (!scanner.take("#") || !scanner.take("running timestamp") || !scanner.take(":")) return;
  std::tm time{};
  const std::string text(scanner.rest());
  const char* zone = strptime(text.c_str(), "%Y-%m-%d %H:%M:%S", &time);
  const std::size_t sign = zone == nullptr ? std::string::npos : text.find_last_of("+-");
  std::tm offset{};
  if (sign == std::string::npos || &text[sign] < zone || strptime(&text[sign], "%z", &offset) == nullptr)
    return;
  const std::time_t seconds = timegm(&time) - offset.tm_gmtoff;
  std::array<char, 32> utc{};
  if (gmtime_r(&seconds, &time) == nullptr || std::strftime(utc.data(), utc.size(), "%FT%TZ", &time) == 0)
    return;
  survey.taken_utc = utc.data();
  survey.taken_seconds = static_cast<double>(seconds);
}

void add_gap(Survey& survey, const std::string& cause) {
  if (!cause.empty()) survey.cut_short += (survey.cut_short.empty() ? "" : "; ") + cause;
}

LinkLine parse_link_line(const Line& line, std::string_view text) {
  Scanner scanner(text);
  const std::optional<LinkLine::End> own = take_link_end(scanner);
  if (!own || !scanner.take("==(")) line.fail("expected a LID and a port such as '6  4[  ]' before '==('");
  const std::string_view link = scanner.rest().substr(0, scanner.rest().find("==>"));
  const std::size_t slash = link.find('/');
  if (slash == std::string_view::npos || !scanner.skip_past("==>") ||
      scanner.rest().find('"') == std::string_view::npos)
    line.fail("the link's state or other end is incomplete; the file looks cut short");
  const std::string_view before = trim(link.substr(0, slash));
  const std::string_view after = link.substr(slash + 1);
  LinkLine parsed{.own = *own,
                  .peer = take_link_end(scanner),
                  .rate = take_spelled_rate(Scanner(before)),
                  .state = parse_link_state(before.substr(before.find_last_of(" \t") + 1)),
                  .physical_state = trim(after.substr(0, after.find(')')))};
  if (parsed.state == LinkState::unknown)
    line.fail("the link's state is not Down, Initialize, Armed or Active");
  if (!parsed.peer) return parsed;
  parsed.peer->name = trim(scanner.quoted_to_last().value_or(""));
  while (scanner.skip_past("could be")) {
    LinkRate half = take_spelled_rate(scanner);
    if (half.lanes != 0) parsed.best.lanes = half.lanes;
    if (half.lanes == 0) parsed.best.speed = std::move(half.speed);
  }
  return parsed;
}

}  // namespace fabscope
