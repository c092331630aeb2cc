#include "fabscope/core/ethernet.hpp"

#include <array>
#include <utility>

namespace fabscope {
namespace {

// '#' stands for a priority.
constexpr auto ethtool_names = std::to_array<std::pair<std::string_view, EthernetCount>>({
    // mlx5
    {"rx_crc_errors_phy", EthernetCount::bad_frames},
    {"rx_symbol_err_phy", EthernetCount::bad_frames},
    {"rx_pcs_symbol_err_phy", EthernetCount::bad_symbols},
    {"rx_corrected_bits_phy", EthernetCount::corrected_bits},
    {"link_down_events_phy", EthernetCount::link_downs},
    {"rx_discards_phy", EthernetCount::discards},
    {"rx_prio#_discards", EthernetCount::discards},
    {"tx_discards_phy", EthernetCount::other_drops},
    {"rx_prio#_pause", EthernetCount::pause_frames},
    {"tx_prio#_pause", EthernetCount::pause_frames},
    {"rx_global_pause", EthernetCount::pause_frames},
    {"tx_global_pause", EthernetCount::pause_frames},
    {"tx_prio#_pause_duration", EthernetCount::pausing_us},
    {"tx_global_pause_duration", EthernetCount::pausing_us},
    {"rx_prio#_pause_duration", EthernetCount::paused_us},
    {"rx_global_pause_duration", EthernetCount::paused_us},
    {"tx_pause_storm_error_events", EthernetCount::pause_storms},
    {"tx_prio#_bytes", EthernetCount::sent_bytes},
    {"rx_prio#_bytes", EthernetCount::received_bytes},
    // bnxt_en
    {"rx_fcs_err_frames", EthernetCount::bad_frames},
    {"rx_pcs_symbol_err", EthernetCount::bad_symbols},
    {"rx_fec_uncorrectable_blocks", EthernetCount::bad_symbols},
    {"rx_corrected_bits", EthernetCount::corrected_bits},
    {"link_down_events", EthernetCount::link_downs},
    {"rx_stat_discard", EthernetCount::other_drops},
    {"rx_pfc_ena_frames_pri#", EthernetCount::pause_frames},
    {"tx_pfc_ena_frames_pri#", EthernetCount::pause_frames},
    {"pfc_pri#_tx_duration_us", EthernetCount::pausing_us},
    {"pfc_pri#_rx_duration_us", EthernetCount::paused_us},
    {"tx_bytes_pri#", EthernetCount::sent_bytes},
    {"rx_bytes_pri#", EthernetCount::received_bytes},
    // ice
    {"rx_crc_errors.nic", EthernetCount::bad_frames},
    {"rx_dropped.nic", EthernetCount::other_drops},
    {"rx_priority_#_xoff.nic", EthernetCount::pause_frames},
    {"tx_priority_#_xoff.nic", EthernetCount::pause_frames},
});

}  // namespace

std::optional<EthernetCounter> ethernet_counter(std::string_view name) {
  for (const auto& [pattern, counts] : ethtool_names) {
    const std::size_t digit = pattern.find('#');
    if (digit == std::string_view::npos) {
      if (name == pattern) return EthernetCounter{counts};
    } else if (name.size() == pattern.size() && name.starts_with(pattern.substr(0, digit)) &&
               name.ends_with(pattern.substr(digit + 1))) {
      const int priority = name[digit] - '0';
      if (priority >= 0 && priority < ethernet_priorities) return EthernetCounter{counts, priority};
    }
  }
  return std::nullopt;
}

bool misses_lossless_class(const Endpoint& port, const AddressSettings& settings) {
  if (port.link_layer != LinkLayer::roce || port.rail == no_rail || port.state != PortState::active)
    return false;
  if (port.pfc_priorities > 0 && port.priority >= 0) return !has_pfc(port.pfc_priorities, port.priority);
  return settings.traffic_class >> 2 == 0 && settings.service_level == 0;
}

}  // namespace fabscope
