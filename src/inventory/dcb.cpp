#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>

#include <algorithm>
#include <cstring>

#include "fabscope/core/ethernet.hpp"
#include "fabscope/inventory/ethernet.hpp"
#include "fabscope/inventory/netlink.hpp"

namespace fabscope {

std::optional<DcbSettings> parse_dcb(const std::string& interface, std::span<const std::byte> payload) {
  constexpr std::size_t dscp_values = 64;
  if (payload.size() < sizeof(dcbmsg)) return std::nullopt;
  const auto ieee = netlink_attribute(payload.subspan(sizeof(dcbmsg)), DCB_ATTR_IEEE);
  const auto pfc_bytes = netlink_attribute(ieee, DCB_ATTR_IEEE_PFC);
  ieee_pfc pfc{};
  if (pfc_bytes.size() < sizeof pfc) return std::nullopt;
  std::memcpy(&pfc, pfc_bytes.data(), sizeof pfc);

  DcbSettings settings{interface, pfc.pfc_en};
  // Drivers trust DSCP exactly while this table has entries for it.
  for (const auto entry :
       netlink_attributes(netlink_attribute(ieee, DCB_ATTR_IEEE_APP_TABLE), DCB_ATTR_IEEE_APP)) {
    dcb_app app{};
    std::memcpy(&app, entry.data(), std::min(entry.size(), sizeof app));
    if (app.selector != IEEE_8021QAZ_APP_SEL_DSCP || app.protocol >= dscp_values ||
        app.priority >= ethernet_priorities)
      continue;
    settings.priority_of_dscp.resize(dscp_values, -1);
    settings.priority_of_dscp[app.protocol] = static_cast<std::int8_t>(app.priority);
  }
  return settings;
}

std::optional<DcbSettings> read_dcb(const std::string& interface) {
  const dcbmsg header{.cmd = DCB_CMD_IEEE_GET};
  const auto name = std::as_bytes(std::span(interface.c_str(), interface.size() + 1));
  return parse_dcb(interface,
                   RouteNetlink().ask(RTM_GETDCB, bytes_of(header), {{DCB_ATTR_IFNAME, name}}).payload);
}

}  // namespace fabscope
