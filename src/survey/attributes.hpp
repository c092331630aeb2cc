#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "fabscope/fabric/survey.hpp"
#include "mad.hpp"

// What the replies say. libibmad's tables are not used: those of common systems lack XDR, and all lack
// NVIDIA's FEC mode and adaptive routing.
namespace fabscope::survey {

namespace attribute {
inline constexpr Attribute node_description{Service::subnet, 0x10};
inline constexpr Attribute node_info{Service::subnet, 0x11};
inline constexpr Attribute switch_info{Service::subnet, 0x12};
inline constexpr Attribute port_info{Service::subnet, 0x15};
inline constexpr Attribute forwarding_table{Service::subnet, 0x19};
inline constexpr Attribute port_info_extended{Service::subnet, 0x33};
inline constexpr Attribute nvidia_adaptive_routing{Service::subnet, 0xff20};
inline constexpr Attribute nvidia_port_info{Service::subnet, 0xff90};
inline constexpr Attribute class_port_info{Service::performance, 0x01};
inline constexpr Attribute port_counters{Service::performance, 0x12};
inline constexpr Attribute port_counters_extended{Service::performance, 0x1d};
}  // namespace attribute

inline constexpr std::uint32_t max_unicast_lid = 0xbfff;
inline constexpr std::uint32_t lids_per_block = 64;

struct NodeInfo {
  NodeKind kind = NodeKind::adapter;
  std::uint32_t port_count = 0;
  std::uint64_t guid = 0;
  std::uint64_t port_guid = 0;
  std::uint32_t device_id = 0;
  std::uint32_t arrival_port = 0;
  bool nvidia = false;  // a vendor's attributes mean something else to another's device
};
// Nothing for what no node could say.
std::optional<NodeInfo> decode_node_info(Payload payload);
std::string decode_description(Payload payload);

template <class Value>
struct LinkValues {
  Value active{};
  Value enabled{};
  Value supported{};
};
using LinkMasks = LinkValues<std::uint8_t>;

// A switch has them on port 0, for all its ports.
struct PortCapabilities {
  bool extended_speeds = false;
  bool extended_speeds_2 = false;
  bool port_info_extended = false;
};

// Without the M_Key, which the attribute has too.
struct PortInfo {
  std::uint32_t lid = 0;
  LinkState state = LinkState::unknown;
  std::uint8_t physical_state = 0;
  PortCapabilities capabilities;
  LinkMasks width;
  LinkMasks speed;
  LinkMasks extended_speed;
  LinkMasks extended_speed_2;

  [[nodiscard]] bool up() const { return state >= LinkState::init; }
};
PortInfo decode_port_info(Payload payload);
LinkState link_state_of(std::uint64_t number);
std::string physical_state_name(std::uint8_t number);

struct NvidiaPortInfo {
  LinkMasks speed;  // FDR10
  Fec fec = Fec::unknown;
};
NvidiaPortInfo decode_nvidia_port_info(Payload payload);
Fec decode_standard_fec(Payload payload);

// The best of each mask.
LinkValues<std::uint32_t> lanes_of(const PortInfo& port);
LinkValues<std::string> speeds_of(const PortInfo& port, const PortCapabilities& capabilities,
                                  const NvidiaPortInfo& nvidia);

// The highest LID in a switch's table; 0 if it has none.
std::uint32_t decode_top_lid(Payload payload);
bool decode_adaptive_routing(Payload payload);

struct CounterCapabilities {
  bool xmit_wait = false;
  bool wide_data = false;    // 64 bits, in the extended attribute
  bool wide_errors = false;  // all the others too
};
CounterCapabilities decode_counter_capabilities(Payload payload);
// Each counter is taken from one attribute only, since the narrow and the wide one may differ and a later
// survey is subtracted from this one.
void decode_basic_counters(Payload payload, const CounterCapabilities& capabilities, SurveyedPort& port);
void decode_wide_counters(Payload payload, const CounterCapabilities& capabilities, SurveyedPort& port);

}  // namespace fabscope::survey
