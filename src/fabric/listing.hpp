#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "discovery.hpp"
#include "fabscope/fabric/survey.hpp"

// What the readers of port states and counters share.
namespace fabscope {

// Where a file does not say what a node is. No switch has so few ports.
inline constexpr std::uint32_t most_adapter_ports = 4;

// A survey's ports, each listed once.
class PortList {
 public:
  explicit PortList(std::vector<SurveyedPort> ports = {});

  SurveyedPort& operator[](PortRef at);
  [[nodiscard]] bool contains(PortRef at) const { return index_.contains({at.node, at.port}); }
  std::vector<SurveyedPort> take() { return std::move(ports_); }

 private:
  std::vector<SurveyedPort> ports_;
  std::map<std::pair<NodeId, std::uint32_t>, std::size_t> index_;
};

// "HDR" for "53.125 Gbps" and for ibdiagnet's "50"; empty if unknown.
std::string speed_of_lane(std::string_view text);
// "Active" or "ACT".
LinkState parse_link_state(std::string_view text);
// By PortInfo's number; empty if unknown.
std::string physical_state_name(std::uint64_t number);
// "SymbolErrorCounter", "PortXmitDataExtended", and older tools' "XmtDiscards".
std::optional<SwitchCounter> counter_named(std::string_view title);
Fec with_retransmission(Fec fec);

// Takes the time from ibdiagnet's "# Running timestamp : 2022-08-25 17:45:38 UTC +0000", and from no other
// line.
void take_timestamp(std::string_view line, Survey& survey);
void add_gap(Survey& survey, const std::string& cause);

// A port's line in iblinkinfo, and in `ibqueryerrors -r`, from its LID on.
struct LinkLine {
  struct End {
    std::uint64_t guid = 0;
    std::uint64_t lid = 0;
    std::uint64_t port = 0;
    std::string_view name;
  };
  End own;
  std::optional<End> peer;
  LinkRate rate;
  LinkRate best;  // "Could be": what both ends support, where the link has less
  LinkState state = LinkState::unknown;
  std::string_view physical_state;
};
LinkLine parse_link_line(const Line& line, std::string_view text);

}  // namespace fabscope
