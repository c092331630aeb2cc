#include "counters.hpp"

#include <map>

namespace fabscope::survey {
namespace {

void ask_counters(Chart& chart, Window& window, PortRef address, const CounterCapabilities& capabilities) {
  const auto lid = static_cast<std::uint16_t>(chart.fabric.port(address).lid);
  for (PortRef at{address.node, 1}; at.port < chart[at.node].ports.size(); ++at.port) {
    if (chart.address_of(at) != address) continue;
    SurveyedPort* port = &chart[at].surveyed;
    const auto ask_basic = [=, &window](const CounterCapabilities& offered) {
      window.ask(address, {.attribute = attribute::port_counters, .index = at.port, .lid = lid},
                 {.answered = [=](Payload payload) { decode_basic_counters(payload, offered, *port); }});
    };
    if (!capabilities.wide_errors) ask_basic(capabilities);
    if (!capabilities.wide_data) continue;
    window.ask(address, {.attribute = attribute::port_counters_extended, .index = at.port, .lid = lid},
               {.answered = [=](Payload payload) { decode_wide_counters(payload, capabilities, *port); },
                .refused = [=] { ask_basic({.xmit_wait = capabilities.xmit_wait}); }});
  }
}

// A port that is not active takes no such packet, and may still hold a LID that is now another's.
bool is_reachable_by_lid(Chart& chart, PortRef address) {
  const std::optional<PortInfo>& info = chart[address].info;
  return info && info->lid != 0 && info->lid <= max_unicast_lid &&
         (address.port == 0 || info->state == LinkState::active);
}

}  // namespace

bool read_counters(Chart& chart, Window& window, const std::vector<PortRef>& addresses) {
  std::map<std::uint16_t, std::vector<PortRef>> by_lid;
  for (const PortRef address : addresses) {
    if (is_reachable_by_lid(chart, address)) by_lid[chart.fabric.port(address).lid].push_back(address);
  }
  for (const auto& [lid, holders] : by_lid) {
    // Of two with one LID, either may answer.
    if (holders.size() > 1) continue;
    const PortRef address = holders.front();
    const auto answered = [&chart, &window, address](Payload payload) {
      ask_counters(chart, window, address, decode_counter_capabilities(payload));
    };
    window.ask(address, {.attribute = attribute::class_port_info, .lid = lid},
               {.answered = answered,
                .refused = [&chart, &window, address] { ask_counters(chart, window, address, {}); }});
  }
  return window.run();
}

}  // namespace fabscope::survey
