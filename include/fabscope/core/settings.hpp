#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "fabscope/core/measurement.hpp"

namespace fabscope {

enum class Transport : std::uint8_t { verbs, cm, tcp };
constexpr auto enum_names(Transport /*unused*/) { return std::array{"verbs", "cm", "tcp"}; }

enum class QpType : std::uint8_t { rc, uc, ud };
constexpr auto enum_names(QpType /*unused*/) { return std::array{"rc", "uc", "ud"}; }

enum class AtomicOperation : std::uint8_t { fetch_add, compare_swap };
constexpr auto enum_names(AtomicOperation /*unused*/) { return std::array{"fetch_add", "compare_swap"}; }

enum class RailMode : std::uint8_t { same, cross };
constexpr auto enum_names(RailMode /*unused*/) { return std::array{"same", "cross"}; }

enum class Pattern : std::uint8_t { all_pairs, sample, serial, ring, bisection, incast, pairs, cover };
constexpr auto enum_names(Pattern /*unused*/) {
  return std::array{"all-pairs", "sample", "serial", "ring", "bisection", "incast", "pairs", "cover"};
}

// The flows of these patterns compete on purpose, so their rounds are never taken apart.
constexpr bool is_load_pattern(Pattern pattern) {
  return pattern == Pattern::ring || pattern == Pattern::bisection || pattern == Pattern::incast;
}

enum class Background : std::uint8_t { none, incast, bisection };
constexpr auto enum_names(Background /*unused*/) { return std::array{"none", "incast", "bisection"}; }

// Whether a host's rails measure bandwidth one after another.
enum class Turns : std::uint8_t { automatic, never, always };
constexpr auto enum_names(Turns /*unused*/) { return std::array{"auto", "never", "always"}; }

// What is measured between whom.
struct PlanSettings {
  Pattern pattern = Pattern::all_pairs;
  RailMode rails = RailMode::same;
  std::vector<Test> tests{Test::send_lat, Test::write_bw};
  std::vector<std::uint32_t> sizes_bytes;  // empty: each test's default
  bool bidirectional = false;
  std::uint16_t queue_pairs = 1;
  std::uint32_t rounds = 0;  // of the sampled patterns; 0: the pattern's default
  std::uint64_t seed = 1;
  double soak_seconds = 0;
  Background background = Background::none;
  std::vector<std::string> listed_pairs;  // Pattern::pairs: source, destination, source, ... by name
  // For messages; no file keeps them.
  std::string pairs_file;
  std::vector<std::size_t> pair_lines;
  Turns turns = Turns::automatic;
  std::vector<Memory> memories{Memory::host};  // the host's, one kind of GPU's, or both in that order

  [[nodiscard]] bool measures_host() const { return memories.empty() || !on_gpu(memories.front()); }
  [[nodiscard]] bool measures_gpu() const { return !memories.empty() && on_gpu(memories.back()); }

  // The sizes that `test` runs at: 2 bytes for latency and 64 KiB for bandwidth unless given; 8 for atomics.
  [[nodiscard]] std::vector<std::uint32_t> sizes_for(Test test) const;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("pattern", self.pattern);
    visit("rails", self.rails);
    visit("tests", self.tests);
    visit("sizes_bytes", self.sizes_bytes);
    visit("bidirectional", self.bidirectional);
    visit("queue_pairs", self.queue_pairs);
    visit("rounds", self.rounds);
    visit("seed", self.seed);
    visit("soak_seconds", self.soak_seconds);
    visit("background", self.background);
    visit("listed_pairs", self.listed_pairs);
    visit("turns", self.turns);
    visit("memories", self.memories);
  }
};

// Where the traffic class comes from. `given`: a flag or the spec. The later ones are the hosts' settings.
enum class ClassSource : std::uint8_t { none, given, driver, nccl, ucx, rdma_cm, dcb };
constexpr auto enum_names(ClassSource /*unused*/) {
  return std::array{"none", "given", "driver", "nccl", "ucx", "rdma_cm", "dcb"};
}

// How a pair's addresses are chosen. -1 and "" leave the choice to fabscope.
struct AddressSettings {
  std::int32_t gid_index = -1;
  std::int32_t vlan = -1;
  std::string subnet;  // "10.1.0.0/16"
  std::int32_t pkey = -1;
  std::uint8_t service_level = 0;
  std::uint8_t traffic_class = 0;
  std::uint32_t mtu_bytes = 0;  // 0: the smaller of the two ends'
  ClassSource traffic_class_source = ClassSource::none;

  // A class that the hosts gave is meant for their RoCE ports alone.
  [[nodiscard]] bool sets_infiniband_class() const {
    return traffic_class != 0 && traffic_class_source <= ClassSource::given;
  }

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("gid_index", self.gid_index);
    visit("vlan", self.vlan);
    visit("subnet", self.subnet);
    visit("pkey", self.pkey);
    visit("service_level", self.service_level);
    visit("traffic_class", self.traffic_class);
    visit("mtu_bytes", self.mtu_bytes);
    visit("traffic_class_source", self.traffic_class_source);
  }
};

// How one flow is measured.
struct MeasureSettings {
  Transport transport = Transport::verbs;
  QpType connection = QpType::rc;
  AtomicOperation atomic = AtomicOperation::fetch_add;
  std::uint64_t iterations = 0;  // 0: not given
  double duration_seconds = 0;   // 0: not given
  double timeout_seconds = 2;    // without progress
  std::uint32_t send_depth = 128;
  std::uint32_t post_list = 0;      // 0: by message size
  std::uint32_t cq_moderation = 0;  // 0: by message size
  std::int32_t inline_bytes = -1;   // -1: what the device allows
  bool relaxed_ordering = true;
  bool huge_pages = false;
  bool verify = false;
  bool ece = true;  // negotiate enhanced connection establishment, where both adapters have it
  std::string gpu_map;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("transport", self.transport);
    visit("connection", self.connection);
    visit("atomic", self.atomic);
    visit("iterations", self.iterations);
    visit("duration_seconds", self.duration_seconds);
    visit("timeout_seconds", self.timeout_seconds);
    visit("send_depth", self.send_depth);
    visit("post_list", self.post_list);
    visit("cq_moderation", self.cq_moderation);
    visit("inline_bytes", self.inline_bytes);
    visit("relaxed_ordering", self.relaxed_ordering);
    visit("huge_pages", self.huge_pages);
    visit("verify", self.verify);
    visit("ece", self.ece);
    visit("gpu_map", self.gpu_map);
  }
};

inline constexpr std::uint32_t default_latency_samples = 1000;
inline constexpr double default_duration_seconds = 0.02;

// The effective settings of a run.
struct Settings {
  PlanSettings plan;
  AddressSettings address;
  MeasureSettings measure;

  template <class Self, class Visit>
  static void fields(Self& self, Visit&& visit) {
    visit("plan", self.plan);
    visit("address", self.address);
    visit("measure", self.measure);
  }
};

}  // namespace fabscope
