#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fabscope/inventory/ethernet.hpp"

// How a host is set up for RoCE. A traffic class is -1 where none is set.
namespace fabscope {

struct RocePortFacts {
  std::string device;
  std::uint32_t port = 1;
  std::int32_t forced_class = -1;  // the driver puts it in place of any that a program asks for
  std::int32_t rdma_cm_class = -1;
  std::uint32_t interface_mtu_bytes = 0;
  std::vector<DcbSettings> cables;  // those that tell

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("device", self.device);
    visit("port", self.port);
    visit("forced_class", self.forced_class);
    visit("rdma_cm_class", self.rdma_cm_class);
    visit("interface_mtu_bytes", self.interface_mtu_bytes);
    visit("cables", self.cables);
  }
};

struct RoceFacts {
  std::int32_t nccl_class = -1;
  std::int32_t ucx_class = -1;
  std::vector<RocePortFacts> ports;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("nccl_class", self.nccl_class);
    visit("ucx_class", self.ucx_class);
    visit("ports", self.ports);
  }
};

// What sysfs and configfs show.
RoceFacts read_roce_facts(const std::vector<Endpoint>& ports, const std::string& sysfs_root);
// Adds DCB, and what this process's environment and NCCL's file ask for.
RoceFacts read_live_roce_facts(const std::vector<Endpoint>& ports,
                               const std::string& nccl_file = "/etc/nccl.conf");

}  // namespace fabscope
