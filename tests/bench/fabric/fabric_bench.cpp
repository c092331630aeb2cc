// CPU time of the readers and of path tracing, on a made-up fat tree of 1,024 hosts with 8 rails.
#include <fmt/core.h>

#include <ctime>

#include "fabscope/fabric/fabric_map.hpp"
#include "fabscope/fabric/files.hpp"
#include "fabscope/import/import.hpp"

namespace fabscope {
namespace {

constexpr std::uint32_t hosts = 1024;
constexpr std::uint32_t rails = 8;
constexpr std::uint32_t half_radix = 32;  // a leaf's hosts, and its uplinks

// Endpoint ids go rail by rail, and an endpoint's LID is its id + 1.
void add_rail(std::uint32_t rail, Fabric& fabric, std::vector<Endpoint>& endpoints) {
  const NodeId first_leaf = fabric.nodes.size();
  const NodeId first_spine = first_leaf + half_radix;
  for (NodeId id = first_leaf; id < first_spine + half_radix; ++id)
    fabric.add_switch(0x200000 + id, fmt::format("sw{}", id));
  for (std::uint32_t host = 0; host < hosts; ++host) {
    const std::uint32_t lid = rail * hosts + host + 1;
    const std::uint32_t leaf = host / half_radix;
    const std::uint32_t slot = host % half_radix;
    const Endpoint& endpoint = endpoints.emplace_back(
        Endpoint{.host = fmt::format("cn{}", host), .device = fmt::format("mlx5_{}", rail), .guid = lid});
    fabric.connect({fabric.add_adapter(lid, endpoint.host, endpoint.device, lid), 1},
                   {first_leaf + leaf, slot + 1}, 4, "NDR");
    fabric.connect({first_leaf + leaf, half_radix + slot + 1}, {first_spine + slot, leaf + 1}, 4, "NDR");
    for (std::uint32_t other = 0; other < half_radix; ++other) {
      fabric.set_route(first_leaf + other, lid, (other == leaf ? 0 : half_radix) + slot + 1);
      fabric.set_route(first_spine + other, lid, leaf + 1);
    }
  }
}

template <class Work>
void timed(Work work) {
  const std::clock_t start = std::clock();
  const std::string what = work();
  fmt::print("{:6.2f} s  {}\n", static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC, what);
}

std::string trace_all_pairs(const FabricMap& map) {
  std::size_t paths = 0;
  std::size_t links = 0;
  Path path;
  for (EndpointId src = 0; src < rails * hosts; ++src) {
    for (EndpointId dst = src / hosts * hosts; dst < (src / hosts + 1) * hosts; ++dst) {
      paths += src != dst && map.trace(src, dst, path) ? 1 : 0;
      links += src != dst ? path.size : 0;
    }
  }
  return fmt::format("trace {} paths over {} links", paths, links);
}

TextFile pair_list(const std::vector<Endpoint>& endpoints) {
  TextFile list{.text = "src,dst,latency_us,bandwidth_MBps\n"};
  for (EndpointId src = 0; src < hosts; ++src) {
    for (EndpointId dst = 0; dst < hosts; ++dst) {
      if (src != dst)
        list.text +=
            fmt::format("{},{},1.{},4{:04}.25\n", endpoints[src].name(), endpoints[dst].name(), dst, src);
    }
  }
  return list;
}

}  // namespace
}  // namespace fabscope

int main() {
  using namespace fabscope;
  Fabric built;
  std::vector<Endpoint> endpoints;
  for (std::uint32_t rail = 0; rail < rails; ++rail) add_rail(rail, built, endpoints);
  const TextFile topology{.text = ibnetdiscover_text(built)};
  TextFile routes;
  write_dump_fts(built, [&](std::string_view table) { routes.text += table; });
  const TextFile list = pair_list(endpoints);

  Fabric fabric;
  timed([&] {
    fabric = parse_topology(topology);
    return fmt::format("read {} MB of ibnetdiscover", topology.text.size() / 1000000);
  });
  timed([&] {
    apply_routes(routes, fabric);
    return fmt::format("read {} MB of dump_fts", routes.text.size() / 1000000);
  });
  timed([&] { return trace_all_pairs(FabricMap(fabric, endpoints)); });
  timed([&] {
    return fmt::format("import {} measurements from {} MB", import_results(list, {}).run.rows.size(),
                       list.text.size() / 1000000);
  });
}
