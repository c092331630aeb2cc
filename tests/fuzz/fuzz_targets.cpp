// One libFuzzer program for every parser; FUZZ_TARGET names which. Input may be refused with an InputError.
// Any other exception, a sanitizer's report, a hang or a broken invariant is a defect.
#include <fmt/core.h>
#include <zlib.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>
#include <map>
#include <set>

#include "fabscope/campaign/pair_list.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/core/hostlist.hpp"
#include "fabscope/core/units.hpp"
#include "fabscope/fabric/cabling.hpp"
#include "fabscope/fabric/fabric_map.hpp"
#include "fabscope/fabric/files.hpp"
#include "fabscope/fabric/survey_files.hpp"
#include "fabscope/import/import.hpp"
#include "fabscope/inventory/address.hpp"
#include "fabscope/inventory/rails.hpp"
#include "fabscope/model/fault.hpp"
#include "fabscope/spec/spec.hpp"
#include "fabscope/store/csv_export.hpp"
#include "fabscope/store/run_reader.hpp"
#include "fabscope/store/run_writer.hpp"
#include "fabscope/verdict/waivers.hpp"
#include "survey_targets.hpp"

namespace fabscope {
namespace {

void require(bool holds, std::string_view invariant) {
  if (holds) return;
  fmt::print(stderr, "broken invariant: {}\n", invariant);
  std::abort();
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

template <class Parse>
void tolerating_refusal(Parse parse) {
  try {
    parse();
  } catch (const InputError&) {
    // The right answer to bad input.
  }
}

TextFile as_file(const std::string& bytes) { return decode_text("input", bytes); }

Fabric sample_fabric() {
  static const Fabric fabric = parse_topology(read_text_file("tests/samples/topology/plain.txt"));
  return fabric;
}

void walk(const Fabric& fabric) {
  constexpr std::size_t most_endpoints = 12;
  std::vector<Endpoint> endpoints;
  for (const FabricNode& node : fabric.nodes) {
    if (node.kind != NodeKind::adapter || endpoints.size() == most_endpoints) continue;
    endpoints.push_back({.host = node.host, .device = node.device, .guid = node.ports.back().guid});
  }
  const FabricMap map(fabric, endpoints);
  Path path;
  for (EndpointId src = 0; src < endpoints.size(); ++src) {
    for (EndpointId dst = 0; dst < endpoints.size(); ++dst) {
      require(map.switches_between(src, dst) == map.switches_between(dst, src), "distance is symmetric");
      if (!map.trace(src, dst, path) || path.size == 0) continue;
      require(fabric.target(path.links[path.size - 1]) == map.adapter_port(dst),
              "a path ends at its destination");
    }
  }
}

void fuzz_hostlist(const std::string& bytes) {
  const std::vector<std::string> hosts = expand_hostlist(bytes, 500);
  const std::vector<std::string> again = expand_hostlist(compress_hostlist(hosts));
  require(std::set(hosts.begin(), hosts.end()) == std::set(again.begin(), again.end()),
          "compressing keeps the hosts");
}

void fuzz_options(const std::string& bytes) {
  tolerating_refusal([&] { parse_integer(bytes, 0, UINT64_MAX); });
  tolerating_refusal([&] { parse_number(bytes, 0, 1e9); });
  tolerating_refusal([&] { format_bytes(parse_bytes(bytes)); });
  tolerating_refusal([&] { parse_message_sizes(bytes); });
  tolerating_refusal([&] { format_seconds(parse_seconds(bytes)); });
  tolerating_refusal([&] { parse_value_unit(bytes); });
  tolerating_refusal([&] { parse_subnet(bytes); });
  tolerating_refusal([&] { parse_device_list(bytes); });
  tolerating_refusal([&] { model::parse_fault(bytes); });
  tolerating_refusal([&] { import_results(as_file("a,b,1,2\n"), {.columns = bytes}); });
}

void fuzz_routes(const std::string& bytes) {
  Fabric fabric = sample_fabric();
  apply_routes(as_file(bytes), fabric);
  walk(fabric);
}

void fuzz_name_map(const std::string& bytes) {
  Fabric fabric = sample_fabric();
  apply_node_name_map(as_file(bytes), fabric);
  walk(fabric);
}

void check_surveys(const std::vector<TextFile>& texts) {
  const ImportedSurveys imported = import_surveys(std::vector<SiteFile>(texts.begin(), texts.end()));
  for (const auto& survey : imported.surveys) {
    std::set<std::pair<NodeId, std::uint32_t>> listed;
    for (const SurveyedPort& port : survey->ports) {
      const std::vector<FabricNode>& nodes = survey->fabric.nodes;
      require(port.at.node < nodes.size() && port.at.port < nodes[port.at.node].ports.size(),
              "a surveyed port exists");
      require(listed.emplace(port.at.node, port.at.port).second, "a port is listed once");
    }
    walk(survey->fabric);
  }
}

// Alone, and joined with a cabling. The seeds decide which reader gets it.
void fuzz_survey(const std::string& bytes) {
  static const TextFile cabling = read_text_file("tests/samples/topology/ports.txt");
  check_surveys({as_file(bytes)});
  check_surveys({cabling, as_file(bytes)});
}

void fuzz_cabling(const std::string& bytes) {
  static const Fabric lldp = read_fabric({.topology = "tests/samples/lldp"});
  const CablingPlan plan = parse_cabling_plan(as_file(bytes));
  for (const Fabric& fabric : {sample_fabric(), lldp}) {
    for (LinkId link = 0; link < fabric.link_count(); ++link)
      std::ignore = plan.location_of(fabric, fabric.source(link));
    tolerating_refusal([&] { compare_cabling(plan, fabric, {}); });
  }
}

void fuzz_import(const std::string& bytes) {
  const ImportOptions options = bytes.size() % 4 == 0 ? ImportOptions{} : ImportOptions{.unit = ValueUnit{}};
  const MemoryRun run = import_results(as_file(bytes), options).run;
  for (const Measurement& row : run.rows) {
    require(std::max(row.src, row.dst) < run.run_info.endpoints.size(), "rows name endpoints");
    require(!row.outcome.ok() || row.value() >= 0, "a good row has a value");
  }
}

// Leaves what a kill leaves in FUZZ_FOLDER, and the journal's records among the seeds. Returns its header.
std::string start_journal(const std::string& path) {
  {
    const RunInfo info{.endpoints = {{.host = "a", .rail = 0}, {.host = "b", .rail = 0}}};
    RunWriter writer(path, info, WriteMode::overwrite);
    writer.append(std::vector<Measurement>{{.dst = 1}, {.src = 1}, {.dst = 1, .test = Test::write_bw}});
    writer.append(std::vector<Event>{{.endpoint = 1, .detail = "down"}});
    writer.append(std::vector<CounterSnapshot>{{.counters = {{.name = "symbol_error", .value = 1}}}});
    writer.close_quickly({.state = RunState::stopped, .reason = "signal"});
  }
  constexpr std::size_t header_bytes = 32;
  std::ifstream file(path + ".journal", std::ios::binary);
  const std::string journal(std::istreambuf_iterator<char>(file), {});
  require(journal.size() > header_bytes, "the writer left a journal");
  std::ofstream(environment("FUZZ_FOLDER") + "/corpus/journal", std::ios::binary)
      << journal.substr(header_bytes);
  return journal.substr(0, header_bytes);
}

// Without right checksums no mutation would get past the first one. docs/format.md has the layout.
std::string with_checksums(std::string records) {
  constexpr std::size_t head_bytes = 16;
  for (std::size_t at = 0; at + head_bytes <= records.size();) {
    std::uint32_t payload_bytes = 0;
    std::memcpy(&payload_bytes, &records[at + 4], 4);
    const std::size_t size = head_bytes + payload_bytes;
    if (size > records.size() - at) break;
    const std::uint32_t checksum = crc32(0, reinterpret_cast<const Bytef*>(&records[at + 4]), size - 4);
    std::memcpy(&records[at], &checksum, 4);
    at += size;
  }
  return records;
}

void fuzz_journal(const std::string& bytes) {
  static const std::string path = environment("FUZZ_FOLDER") + "/run.h5";
  static const std::string header = start_journal(path);
  std::ofstream(path + ".journal", std::ios::binary) << header << with_checksums(bytes);
  const std::unique_ptr<RunSource> run = open_run(path);
  run->scan_counters([](const CounterSnapshot& /*unused*/) {});
  export_csv(*run, [](std::string_view /*unused*/) {});
}

using Target = void (*)(const std::string&);

const std::map<std::string, Target>& targets() {
  static const std::map<std::string, Target> all{
      {"cabling", fuzz_cabling},
      {"db_csv", fuzz_survey},
      {"hostlist", fuzz_hostlist},
      {"iblinkinfo", fuzz_survey},
      {"ibqueryerrors", fuzz_survey},
      {"import", fuzz_import},
      {"journal", fuzz_journal},
      {"lldp", fuzz_survey},
      {"m_keys", fuzz_m_keys},
      {"name_map", fuzz_name_map},
      {"net_dump_ext", fuzz_survey},
      {"options", fuzz_options},
      {"pairs", [](const std::string& bytes) { parse_pair_list(as_file(bytes)); }},
      {"rail_map", [](const std::string& bytes) { parse_rail_map(as_file(bytes)); }},
      {"replies", fuzz_replies},
      {"routes", fuzz_routes},
      {"spec", [](const std::string& bytes) { parse_spec(as_file(bytes)); }},
      {"topology", [](const std::string& bytes) { walk(parse_topology(as_file(bytes))); }},
      {"waivers", [](const std::string& bytes) { parse_waivers(as_file(bytes)); }}};
  return all;
}

Target chosen_target = nullptr;

}  // namespace
}  // namespace fabscope

// Without FUZZ_TARGET it lists the targets.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  using namespace fabscope;
  const std::string name = environment("FUZZ_TARGET");
  if (!targets().contains(name)) {
    for (const auto& target : targets()) fmt::print("{}\n", target.first);
    std::exit(name.empty() ? 0 : 2);
  }
  chosen_target = targets().at(name);
  if (name == "journal") fuzz_journal("");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fabscope::tolerating_refusal([&] { fabscope::chosen_target(std::string(data, data + size)); });
  return 0;
}
