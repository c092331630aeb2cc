#include "attributes.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace fabscope::survey {
namespace {

bool has_bit(std::uint64_t mask, unsigned bit) { return (mask >> bit & 1U) != 0; }

LinkMasks read_masks(Payload payload, Field active, Field enabled, Field supported) {
  const auto read = [&](Field field) { return static_cast<std::uint8_t>(read_field(payload, field)); };
  return {read(active), read(enabled), read(supported)};
}

std::uint32_t most_lanes(std::uint8_t mask) {
  constexpr std::array<std::uint32_t, 5> lanes_by_bit{1, 4, 8, 12, 2};
  std::uint32_t most = 0;
  for (unsigned bit = 0; bit < lanes_by_bit.size(); ++bit) {
    if (has_bit(mask, bit)) most = std::max(most, lanes_by_bit[bit]);
  }
  return most;
}

// The numbers up to 4 are the standard's, and the others NVIDIA's.
Fec fec_of(std::uint64_t mode) {
  switch (mode) {
    case 0:
      return Fec::none;
    case 1:
      return Fec::fire_code;
    case 2:
      return Fec::rs528;
    case 3:
    case 9:
      return Fec::low_latency;
    case 4:
      return Fec::kp4;
    case 13:
      return Fec::kp4_plr;
    case 14:
      return Fec::low_latency_plr;
    default:
      return Fec::unknown;
  }
}

struct CounterFields {
  SwitchCounter counter;
  Field basic;
  std::uint32_t wide_offset;
};
constexpr std::array<CounterFields, switch_counter_count> counter_fields{
    {{SwitchCounter::symbol_error, {32, 16}, 576},
     {SwitchCounter::link_error_recovery, {48, 8}, 640},
     {SwitchCounter::link_downed, {56, 8}, 704},
     {SwitchCounter::port_rcv_errors, {64, 16}, 768},
     {SwitchCounter::port_rcv_remote_physical_errors, {80, 16}, 832},
     {SwitchCounter::port_rcv_switch_relay_errors, {96, 16}, 896},
     {SwitchCounter::port_xmit_discards, {112, 16}, 960},
     {SwitchCounter::local_link_integrity_errors, {152, 4}, 1152},
     {SwitchCounter::excessive_buffer_overrun_errors, {156, 4}, 1216},
     {SwitchCounter::vl15_dropped, {176, 16}, 1280},
     {SwitchCounter::port_xmit_wait, {320, 32}, 1344},
     {SwitchCounter::port_xmit_data, {192, 32}, 64},
     {SwitchCounter::port_rcv_data, {224, 32}, 128}}};

bool is_wide(SwitchCounter counter, const CounterCapabilities& capabilities) {
  const bool is_data = counter == SwitchCounter::port_xmit_data || counter == SwitchCounter::port_rcv_data;
  return is_data ? capabilities.wide_data : capabilities.wide_errors;
}

bool is_kept(SwitchCounter counter, const CounterCapabilities& capabilities) {
  return counter != SwitchCounter::port_xmit_wait || capabilities.xmit_wait;
}

}  // namespace

std::optional<NodeInfo> decode_node_info(Payload payload) {
  constexpr std::array kinds{NodeKind::adapter, NodeKind::network_switch, NodeKind::router};
  constexpr std::uint64_t mellanox = 0x0002c9;
  constexpr std::uint64_t bull = 0x00119f;  // with Mellanox's chips
  const std::uint64_t type = read_field(payload, {16, 8});
  if (type == 0 || type > kinds.size()) return std::nullopt;
  const std::uint64_t vendor = read_field(payload, {296, 24});
  const NodeInfo info{.kind = kinds[type - 1],
                      .port_count = payload[3],
                      .guid = read_field(payload, {96, 64}),
                      .port_guid = read_field(payload, {160, 64}),
                      .device_id = static_cast<std::uint32_t>(read_field(payload, {240, 16})),
                      .arrival_port = payload[36],
                      .nvidia = vendor == mellanox || vendor == bull};
  const bool has_port_0 = info.kind == NodeKind::network_switch;
  if (info.guid == 0 || info.port_count >= no_route || info.arrival_port > info.port_count ||
      (info.arrival_port == 0 && !has_port_0)) {
    return std::nullopt;
  }
  return info;
}

// With blanks for what is not printable ASCII, as ibnetdiscover shows it.
std::string decode_description(Payload payload) {
  const auto bytes = payload.first<64>();
  std::string text(bytes.begin(), std::ranges::find(bytes, 0));
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' ' || letter > '~'; }, ' ');
  return text;
}

LinkState link_state_of(std::uint64_t number) {
  // The last is ActiveDefer: active, and recovering.
  constexpr std::array states{LinkState::unknown, LinkState::down,   LinkState::init,
                              LinkState::armed,   LinkState::active, LinkState::active};
  return number < states.size() ? states[number] : LinkState::unknown;
}

std::string physical_state_name(std::uint8_t number) {
  constexpr std::array names{
      "",       "Sleep", "Polling", "Disabled", "PortConfigurationTraining", "LinkUp", "LinkErrorRecovery",
      "PhyTest"};
  return number < names.size() ? names[number] : "";
}

PortInfo decode_port_info(Payload payload) {
  const std::uint64_t mask = read_field(payload, {160, 32});
  const std::uint64_t mask_2 = has_bit(mask, 15) ? read_field(payload, {480, 16}) : 0;
  PortInfo port{.lid = static_cast<std::uint32_t>(read_field(payload, {128, 16})),
                .state = link_state_of(read_field(payload, {260, 4})),
                .physical_state = static_cast<std::uint8_t>(read_field(payload, {264, 4})),
                .capabilities = {.extended_speeds = has_bit(mask, 14),
                                 .extended_speeds_2 = has_bit(mask, 14) && has_bit(mask_2, 11),
                                 .port_info_extended = has_bit(mask_2, 1)},
                .width = read_masks(payload, {248, 8}, {232, 8}, {240, 8}),
                .speed = read_masks(payload, {280, 4}, {284, 4}, {256, 4}),
                .extended_speed = read_masks(payload, {496, 4}, {507, 5}, {500, 4}),
                .extended_speed_2 = read_masks(payload, {449, 2}, {453, 3}, {451, 2})};
  constexpr std::uint8_t extended_speeds_disabled = 30;
  if (port.extended_speed.enabled == extended_speeds_disabled) port.extended_speed.enabled = 0;
  port.extended_speed.enabled &= port.extended_speed.supported;
  port.extended_speed_2.enabled &= port.extended_speed_2.supported;
  return port;
}

NvidiaPortInfo decode_nvidia_port_info(Payload payload) {
  const std::uint64_t mode = read_field(payload, {136, 4});
  // Devices from before the field leave it 0 as well.
  return {.speed = read_masks(payload, {120, 8}, {88, 8}, {56, 8}),
          .fec = mode == 0 ? Fec::unknown : fec_of(mode)};
}

Fec decode_standard_fec(Payload payload) {
  const bool has_mode = has_bit(read_field(payload, {0, 32}), 0);
  return has_mode ? fec_of(read_field(payload, {32, 16})) : Fec::unknown;
}

LinkValues<std::uint32_t> lanes_of(const PortInfo& port) {
  return {most_lanes(port.width.active), most_lanes(port.width.enabled), most_lanes(port.width.supported)};
}

LinkValues<std::string> speeds_of(const PortInfo& port, const PortCapabilities& capabilities,
                                  const NvidiaPortInfo& nvidia) {
  const auto best = [&](std::uint8_t LinkMasks::*which) -> std::string {
    constexpr std::array basic{"", "SDR", "DDR", "QDR"};
    constexpr std::array extended{"", "FDR", "EDR", "HDR", "NDR"};
    if (capabilities.extended_speeds_2 && port.extended_speed_2.*which != 0) return "XDR";
    const unsigned extended_mask = capabilities.extended_speeds ? port.extended_speed.*which & 0xfU : 0;
    if (extended_mask != 0) return extended[std::bit_width(extended_mask)];
    return has_bit(nvidia.speed.*which, 0) ? "FDR10" : basic[std::bit_width(port.speed.*which & 0x7U)];
  };
  return {best(&LinkMasks::active), best(&LinkMasks::enabled), best(&LinkMasks::supported)};
}

std::uint32_t decode_top_lid(Payload payload) {
  const std::uint64_t capacity = read_field(payload, {0, 16});
  const std::uint64_t top = read_field(payload, {48, 16});
  return capacity == 0 ? 0 : std::min<std::uint64_t>({top, capacity - 1, max_unicast_lid});
}

bool decode_adaptive_routing(Payload payload) { return read_field(payload, {31, 1}) != 0; }

CounterCapabilities decode_counter_capabilities(Payload payload) {
  const std::uint64_t mask = read_field(payload, {16, 16});
  const bool wide_data = has_bit(mask, 9) || has_bit(mask, 10);
  return {.xmit_wait = has_bit(mask, 12),
          .wide_data = wide_data,
          .wide_errors = wide_data && has_bit(read_field(payload, {32, 27}), 1)};
}

void decode_basic_counters(Payload payload, const CounterCapabilities& capabilities, SurveyedPort& port) {
  for (const auto& [counter, basic, wide_offset] : counter_fields) {
    if (is_kept(counter, capabilities) && !is_wide(counter, capabilities))
      port[counter] = static_cast<double>(read_field(payload, basic));
  }
}

void decode_wide_counters(Payload payload, const CounterCapabilities& capabilities, SurveyedPort& port) {
  for (const auto& [counter, basic, wide_offset] : counter_fields) {
    if (is_kept(counter, capabilities) && is_wide(counter, capabilities))
      port[counter] = static_cast<double>(read_field(payload, {wide_offset, 64}));
  }
}

}  // namespace fabscope::survey
