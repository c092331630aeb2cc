#include <hwloc.h>

#include <algorithm>
#include <memory>

#include "fabscope/inventory/placement.hpp"

namespace fabscope {
namespace {

struct HwlocCloser {
  void operator()(hwloc_topology* topology) const { hwloc_topology_destroy(topology); }
  void operator()(hwloc_bitmap_s* bitmap) const { hwloc_bitmap_free(bitmap); }
};
using HwlocTopology = std::unique_ptr<hwloc_topology, HwlocCloser>;
using HwlocBitmap = std::unique_ptr<hwloc_bitmap_s, HwlocCloser>;

HwlocTopology load_hwloc_topology() {
  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) return nullptr;
  HwlocTopology topology(raw);
  // Other ranks of this host may be confined to other CPUs than this one.
  hwloc_topology_set_flags(raw, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  hwloc_topology_set_cache_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_NONE);
  return hwloc_topology_load(raw) == 0 ? std::move(topology) : nullptr;
}

// Null if hwloc cannot read this machine.
hwloc_topology_t this_machine() {
  static const HwlocTopology topology = load_hwloc_topology();
  return topology.get();
}

HwlocBitmap bitmap_of(std::int32_t index) {
  HwlocBitmap bitmap(hwloc_bitmap_alloc());
  if (bitmap) hwloc_bitmap_only(bitmap.get(), index);
  return bitmap;
}

std::vector<std::vector<std::uint32_t>> read_numa_distances(hwloc_topology_t topology) {
  unsigned count = 1;
  hwloc_distances_s* matrix = nullptr;
  const int failed = hwloc_distances_get_by_type(topology, HWLOC_OBJ_NUMANODE, &count, &matrix,
                                                 HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
  if (failed != 0 || count == 0) return {};
  const auto release = [topology](hwloc_distances_s* held) { hwloc_distances_release(topology, held); };
  const std::unique_ptr<hwloc_distances_s, decltype(release)> owner(matrix, release);
  unsigned nodes = 0;
  for (unsigned node = 0; node < matrix->nbobjs; ++node) {
    nodes = std::max(nodes, matrix->objs[node]->os_index + 1);
  }
  std::vector distances(nodes, std::vector<std::uint32_t>(nodes));
  for (unsigned from = 0; from < matrix->nbobjs; ++from) {
    for (unsigned to = 0; to < matrix->nbobjs; ++to) {
      distances[matrix->objs[from]->os_index][matrix->objs[to]->os_index] =
          matrix->values[from * matrix->nbobjs + to];
    }
  }
  return distances;
}

std::int32_t numa_node_of(hwloc_topology_t topology, unsigned cpu) {
  hwloc_obj_t node = nullptr;
  while ((node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node)) != nullptr) {
    if (hwloc_bitmap_isset(node->cpuset, cpu) != 0) return node->os_index;
  }
  return -1;
}

}  // namespace

CpuLayout read_cpu_layout() {
  CpuLayout layout;
  hwloc_topology_t topology = this_machine();
  if (topology == nullptr) return layout;
  const int cpus = hwloc_bitmap_last(hwloc_topology_get_topology_cpuset(topology)) + 1;
  for (int cpu = 0; cpu < cpus; ++cpu) {
    hwloc_obj_t thread = hwloc_get_pu_obj_by_os_index(topology, cpu);
    hwloc_obj_t core = thread ? hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, thread) : nullptr;
    layout.core_of_cpu.push_back(core ? hwloc_bitmap_first(core->cpuset) : cpu);
    layout.numa_node_of_cpu.push_back(numa_node_of(topology, cpu));
  }
  layout.numa_distances = read_numa_distances(topology);
  return layout;
}

std::vector<std::int32_t> allowed_cpus() {
  std::vector<std::int32_t> cpus;
  const HwlocBitmap set(hwloc_bitmap_alloc());
  if (!this_machine() || !set || hwloc_get_cpubind(this_machine(), set.get(), HWLOC_CPUBIND_THREAD) != 0) {
    return cpus;
  }
  for (int cpu = 0; cpu <= hwloc_bitmap_last(set.get()); ++cpu) {
    if (hwloc_bitmap_isset(set.get(), cpu) != 0) cpus.push_back(cpu);
  }
  return cpus;
}

bool pin_this_thread(std::int32_t cpu) {
  if (cpu < 0 || !this_machine()) return false;
  const HwlocBitmap set = bitmap_of(cpu);
  return set && hwloc_set_cpubind(this_machine(), set.get(), HWLOC_CPUBIND_THREAD) == 0;
}

bool bind_memory(void* start, std::size_t size_bytes, std::int32_t numa_node) {
  if (numa_node < 0 || !this_machine()) return false;
  const HwlocBitmap set = bitmap_of(numa_node);
  // Without the strict flag a full node falls back on another.
  return set && hwloc_set_area_membind(this_machine(), start, size_bytes, set.get(), HWLOC_MEMBIND_BIND,
                                       HWLOC_MEMBIND_BYNODESET) == 0;
}

}  // namespace fabscope
