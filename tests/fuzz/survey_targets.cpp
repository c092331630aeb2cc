#include "survey_targets.hpp"

#include <algorithm>
#include <deque>
#include <set>
#include <stdexcept>

#include "fabscope/core/text.hpp"
#include "fabscope/survey/m_keys.hpp"
#include "fabscope/survey/packets.hpp"

namespace fabscope {
namespace {

// Once the bytes are used up it answers nothing.
class ScriptedWire : public survey::Wire {
 public:
  ScriptedWire(std::string_view& script, double& clock_seconds)
      : script_(script), clock_seconds_(clock_seconds) {}

  bool send(const survey::Get& get, double /*timeout_seconds*/) override {
    constexpr std::size_t record_bytes = 64;
    survey::Arrival& arrival =
        arrivals_.emplace_back(survey::Arrival{get.mad(), script_.size() < record_bytes});
    if (arrival.returned) return true;
    // Without a header that fits the question, no mutation would get to a decoder.
    survey::Mad& mad = arrival.mad;
    const std::uint8_t port = mad[65];
    mad[3] = 0x81;
    for (std::size_t byte = 64; byte < mad.size(); ++byte) mad[byte] = script_[byte % record_bytes];
    if (port != 0) mad[65] = port;
    // A record that starts with 0xff also spoils one byte of the header.
    if (mad[64] == 0xff) mad[mad[66] % 64] = mad[67];
    script_.remove_prefix(record_bytes);
    return true;
  }

  std::optional<survey::Arrival> receive(double wait_seconds) override {
    if (arrivals_.empty()) {
      clock_seconds_ += std::max(wait_seconds, 1e-3);
      return std::nullopt;
    }
    const survey::Arrival arrival = arrivals_.front();
    arrivals_.pop_front();
    return arrival;
  }

 private:
  std::string_view& script_;
  double& clock_seconds_;
  std::deque<survey::Arrival> arrivals_;
};

class ScriptedHost : public survey::Host {
 public:
  explicit ScriptedHost(std::string_view script) : script_(script) {}

  std::vector<survey::LocalPort> ports() override {
    return {{.device = "a", .number = 1, .guid = 1, .state = LinkState::active},
            {.device = "b", .number = 1, .guid = 2, .state = LinkState::active}};
  }
  std::unique_ptr<survey::Wire> open(const survey::LocalPort& /*port*/,
                                     survey::Service /*service*/) override {
    return std::make_unique<ScriptedWire>(script_, clock_seconds_);
  }
  double steady_seconds() override { return clock_seconds_; }

 private:
  std::string_view script_;
  double clock_seconds_ = 0;
};

void require_of_survey(bool holds, const char* invariant) {
  if (!holds) throw std::logic_error(invariant);
}

}  // namespace

void fuzz_replies(const std::string& bytes) {
  ScriptedHost host(bytes);
  const Survey seen = survey::survey_from(host, {});
  const Fabric& fabric = seen.fabric;
  std::set<std::pair<NodeId, std::uint32_t>> listed;
  for (const SurveyedPort& port : seen.ports) {
    require_of_survey(port.at.port < fabric.nodes.at(port.at.node).ports.size(), "a listed port exists");
    require_of_survey(listed.emplace(port.at.node, port.at.port).second, "a port is listed once");
    require_of_survey(!port.unanswered || !fabric.peer(port.at).known(), "an unanswered port has no cable");
  }
  for (const NodeId node : seen.mute_switches)
    require_of_survey(fabric.is_switch(node), "only a switch is mute");
  for (const FabricNode& node : fabric.nodes)
    require_of_survey(printable(node.name) == node.name, "names print");
}

// The keys, and after a form feed their neighbours.
void fuzz_m_keys(const std::string& bytes) {
  const std::size_t gap = std::min(bytes.find('\f'), bytes.size());
  survey::MKeys keys(decode_text("keys", bytes.substr(0, gap)));
  if (gap < bytes.size()) keys.add_neighbors(decode_text("neighbors", bytes.substr(gap + 1)));
  static_cast<void>(keys.behind(1, 1));
}

}  // namespace fabscope
