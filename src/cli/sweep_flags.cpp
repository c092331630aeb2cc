#include "sweep_flags.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "fabscope/core/capabilities.hpp"
#include "fabscope/core/text.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/inventory/address.hpp"
#include "fabscope/inventory/gpus.hpp"

namespace fabscope::cli {
namespace {

template <class Integer>
auto bounded_in(Integer& target, std::uint64_t least, std::uint64_t most) {
  return [&target, least, most](const std::string& value) {
    target = static_cast<Integer>(parse_integer(value, least, most));
  };
}

std::uint32_t parse_mtu(const std::string& text) {
  const std::uint64_t bytes = parse_bytes(text);
  if (bytes < 256 || bytes > 4096 || !std::has_single_bit(bytes)) {
    throw InputError(fmt::format("'{}' is not one of 256, 512, 1024, 2048, 4096", text));
  }
  return static_cast<std::uint32_t>(bytes);
}

void add_address_options(std::vector<Option>& options, AddressSettings& address) {
  options.insert(
      options.end(),
      {
          {"-x,--gid-index", "N", "Use this entry of every GID table (default: chosen for each pair)",
           bounded_in(address.gid_index, 0, 255)},
          {"--vlan", "ID", "Use addresses on this VLAN; 0 means untagged", bounded_in(address.vlan, 0, 4094)},
          {"--subnet", "CIDR", "Use addresses in this subnet, such as 10.1.0.0/16",
           [&address](const std::string& value) { address.subnet = parse_subnet(value).text(); }},
          {"--pkey", "VALUE",
           "Use this InfiniBand partition, such as 0x8012 (default: one that both ends can use)",
           bounded_in(address.pkey, 1, 0xffff)},
          {"-S,--sl", "N", "Service level, or Ethernet priority on RoCE (default: 0)",
           bounded_in(address.service_level, 0, 15)},
          {"--tclass", "N",
           "Traffic class: DSCP times 4, plus the ECN bits (default: the hosts' on RoCE, else 0)",
           [&address](const std::string& value) {
             address.traffic_class = parse_integer(value, 0, 255);
             address.traffic_class_source = ClassSource::given;
           }},
          {"-m,--mtu", "BYTES", "The largest path MTU to use (default: the smaller of the two ports')",
           [&address](const std::string& value) { address.mtu_bytes = parse_mtu(value); }},
      });
}

}  // namespace

RailOptions JobFlags::rail_options() const {
  RailOptions options;
  if (!devices.empty()) options.devices = parse_device_list(devices);
  if (!rail_map.empty()) options.map = load_rail_map(rail_map);
  return options;
}

void add_job_options(std::vector<Option>& options, JobFlags& flags, Settings& settings) {
  Transport& transport = settings.measure.transport;
  options.insert(
      options.end(),
      {
          {"--transport", "verbs|cm|tcp",
           "How pairs connect (default: verbs, and cm on iWARP; TCP only on request)", choose_in(transport)},
          {"-R,--rdma-cm", "", "The same as --transport cm",
           [&transport](const std::string& /*unused*/) {
             if (transport == Transport::tcp) throw InputError("it does not go with --transport tcp");
             transport = Transport::cm;
           }},
          {"-d,--device", "LIST", "Use only these ports, such as mlx5_0,mlx5_1:2; interfaces on TCP",
           [&flags](const std::string& value) {
             parse_device_list(value);
             flags.devices = value;
           }},
          {"--rail-map", "FILE",
           "Entries [HOSTLIST/]PORT=RAIL, in a file or in place, instead of finding the rails",
           store_in(flags.rail_map)},
          {"--gpu-map", "LIST",
           "Each port's GPU, by number or PCI address, such as mlx5_0=1,mlx5_1:1=0000:3b:00.0 (default: the "
           "nearest)",
           [&settings](const std::string& value) {
             if (ports_in_gpu_map(value).empty()) throw InputError("the list is empty");
             settings.measure.gpu_map = value;
           }},
          {"--rank-timeout", "TIME", "End the job when a rank is silent for this long (default: 20s)",
           [&flags](const std::string& value) {
             flags.rank_timeout_seconds = parse_seconds(value);
             if (flags.rank_timeout_seconds < 1) throw InputError("it must be at least 1s");
           }},
      });
  add_address_options(options, settings.address);
}

void add_queue_options(std::vector<Option>& options, MeasureSettings& measure) {
  options.insert(
      options.end(),
      {
          {"-c,--connection", "rc|uc|ud", "Queue pair type (default: rc)",
           [&measure](const std::string& value) {
             measure.connection = parse_choice<QpType>(lower_case(value));
           }},
          {"--atomic", "fetch_add|compare_swap", "The operation of the atomic tests (default: fetch_add)",
           choose_in(measure.atomic)},
          {"-t,--tx-depth", "N", "The most messages in flight on a queue pair (default: 128)",
           bounded_in(measure.send_depth, 1, 16384)},
          {"--post-list", "N",
           "Messages in one post, at most up to the next signalled one (default: all of those)",
           bounded_in(measure.post_list, 1, 8192)},
          {"--cq-mod", "N",
           "Signal every Nth message, at most half the depth (default: every 256K, at most every 64th)",
           bounded_in(measure.cq_moderation, 1, 8192)},
          {"-I,--inline-size", "BYTES",
           "Send messages up to this size inline (default: 220, or the device's limit)",
           bounded_in(measure.inline_bytes, 0, 4096)},
          {"--no-relaxed-ordering", "", "Register bandwidth buffers without PCIe relaxed ordering",
           switch_to(measure.relaxed_ordering, false)},
          {"--no-ece", "",
           "Do not negotiate ECE, the vendor's options for a connection such as congestion control",
           switch_to(measure.ece, false)},
          {"--hugepages", "", "Put bandwidth buffers on huge pages, which each host must have reserved",
           switch_to(measure.huge_pages)},
          {"--verify", "",
           "Check each flow's last message, and 8,192 more of each pair and direction, outside the timed "
           "parts",
           switch_to(measure.verify)},
      });
}

Invocation with_transport_named(Invocation invocation) {
  if (invocation.given.contains("rdma-cm")) invocation.given["transport"] = "cm";
  return invocation;
}

void check_transport_flags(const Settings& settings, const Invocation& invocation) {
  if (capabilities_of(settings.measure).rdma) return;
  for (const char* flag :
       {"connection", "atomic", "post-list", "cq-mod", "inline-size", "no-relaxed-ordering", "hugepages"}) {
    if (invocation.given.contains(flag))
      throw InputError(fmt::format("--{} does not apply to --transport tcp", flag));
  }
  if (settings.plan.queue_pairs > 1) throw InputError("--qp does not apply to --transport tcp");
}

void check_queue_flags(const Settings& settings, const Invocation& invocation) {
  if (invocation.given.contains("atomic") && std::ranges::none_of(settings.plan.tests, is_atomic))
    throw InputError("--atomic needs atomic_lat or atomic_bw in --test");
}

}  // namespace fabscope::cli
