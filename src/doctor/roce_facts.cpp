#include "fabscope/doctor/roce_facts.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "fabscope/core/text.hpp"
#include "fabscope/inventory/sysfs.hpp"

namespace fabscope {
namespace {

// -1 for "auto", "-1", or anything else that is no class.
std::int32_t class_in(std::string_view words) {
  const std::string text(trim(words));
  char* end = nullptr;
  const long value = std::strtol(text.c_str(), &end, 0);
  return !text.empty() && *end == '\0' && value >= 0 && value <= UINT8_MAX ? static_cast<std::int32_t>(value)
                                                                           : -1;
}

std::int32_t class_after(std::string_view key, const std::string& path) {
  for (const std::string& line : split(sysfs::read_text(path), '\n')) {
    if (line.starts_with(key)) return class_in(line.substr(key.size()));
  }
  return -1;
}

// In these settings 0 is what nobody has set.
std::int32_t unless_default(std::int32_t traffic_class) { return traffic_class == 0 ? -1 : traffic_class; }

}  // namespace

RoceFacts read_roce_facts(const std::vector<Endpoint>& ports, const std::string& sysfs_root) {
  RoceFacts facts;
  for (const Endpoint& port : ports) {
    if (port.link_layer != LinkLayer::roce) continue;
    const std::string forced =
        fmt::format("{}/class/infiniband/{}/tc/{}/traffic_class", sysfs_root, port.device, port.port);
    const std::string tos = fmt::format("{}/kernel/config/rdma_cm/{}/ports/{}/default_roce_tos", sysfs_root,
                                        port.device, port.port);
    const std::string mtu = fmt::format("{}/class/net/{}/mtu", sysfs_root, port.interface);
    facts.ports.push_back(
        {.device = port.device,
         .port = port.port,
         .forced_class = class_after("Global tclass=", forced),
         .rdma_cm_class = unless_default(class_in(sysfs::read_text(tos))),
         .interface_mtu_bytes = static_cast<std::uint32_t>(sysfs::read_unsigned(mtu).value_or(0))});
  }
  return facts;
}

RoceFacts read_live_roce_facts(const std::vector<Endpoint>& ports, const std::string& nccl_file) {
  RoceFacts facts = read_roce_facts(ports, "/sys");
  auto own = facts.ports.begin();
  for (const Endpoint& port : ports) {
    if (port.link_layer != LinkLayer::roce) continue;
    for (const std::string& cable :
         port.interface.empty() ? std::vector<std::string>{} : cabled_interfaces(port.interface, "/sys")) {
      if (auto settings = read_dcb(cable)) own->cables.push_back(std::move(*settings));
    }
    ++own;
  }
  const char* nccl = std::getenv("NCCL_IB_TC");
  facts.nccl_class = unless_default(nccl != nullptr ? class_in(nccl) : class_after("NCCL_IB_TC=", nccl_file));
  if (const char* ucx = std::getenv("UCX_IB_TRAFFIC_CLASS")) facts.ucx_class = unless_default(class_in(ucx));
  return facts;
}

}  // namespace fabscope
