#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "fabscope/core/endpoint.hpp"
#include "fabscope/core/measurement.hpp"
#include "fabscope/core/settings.hpp"
#include "fabscope/input/text_file.hpp"

namespace fabscope {

struct RailMapEntry {
  std::vector<std::string> hosts;  // empty: every host
  std::string port;                // as in RailOptions::devices
  std::int32_t rail = no_rail;
};

struct RailOptions {
  // Only these ports, each as "mlx5_0", "mlx5_1:2", an interface or a PCI address. Empty: fabscope chooses.
  std::vector<std::string> devices;
  // With an entry for every host it is the whole truth. Without, it amends the rails that were found.
  std::vector<RailMapEntry> map;
};

// --device: "mlx5_0,mlx5_1:2". Throws InputError.
std::vector<std::string> parse_device_list(std::string_view text);
// Entries "[HOSTLIST/]PORT=RAIL", apart by commas or lines; RAIL is a number or "none". Throws InputError.
std::vector<RailMapEntry> parse_rail_map(const TextFile& file);
// --rail-map: the name of a file, or the entries themselves.
std::vector<RailMapEntry> load_rail_map(const std::string& file_or_text);

// Two values of Endpoint::excluded_because.
inline constexpr const char* unnamed_port_reason = "not named by --device";
inline constexpr const char* lone_port_reason = "no other host has a port to match it";

struct Rails {
  // By host in the order of `hosts`, then by rail; a host's excluded ports come after its others.
  // A host has at most one endpoint on a rail.
  std::vector<Endpoint> endpoints;
  std::int32_t count = 0;          // rails are 0 to count - 1; 0 if there is nothing to measure with
  std::vector<std::string> notes;  // ports that are not on the rail where their slot would put them
};

// Gives each port a rail or a reason why it has none, and adds a `missing` endpoint where a host lacks a
// port. `hosts` names every host once, also those without ports. Throws InputError for a wanted port
// that no host has, and for a map that puts two ports of a host on one rail.
Rails find_rails(std::vector<Endpoint> ports, const std::vector<std::string>& hosts,
                 const RailOptions& options = {});

// An active port of the same rail on another host, to show which addresses `port` uses. Without one, the port
// stands in for a peer that is set up alike.
const Endpoint& example_peer(const Endpoint& port, const Rails& rails);

// Indices into Rails::endpoints.
struct ProbePair {
  EndpointId src = 0;
  EndpointId dst = 0;
  bool operator==(const ProbePair&) const = default;
};

inline constexpr std::size_t max_probes_per_endpoint = 256;

// Tries all the pairs at once, and says for each whether a small message got through.
using AnswerProbe = std::function<std::vector<bool>(const std::vector<ProbePair>&)>;

// On a rail where no pair answers, tries the next addresses, keeps those that work in
// Endpoint::skipped_addresses, and adds a note. It calls `announce` after each change of the endpoints.
// Addresses that flags chose are kept.
void find_working_addresses(Rails& rails, const Settings& settings, const AnswerProbe& probe,
                            const std::function<void()>& announce);

// Moves ports that answer only on another rail, and adds a note. Only `rail` changes, so ids stay valid.
// Calls `probe` once when all is well, at most three times, and never for a single rail. Returns whether
// a port moved. Not for rails that --rail-map has fixed.
bool confirm_rails(Rails& rails, const AnswerProbe& probe);

}  // namespace fabscope
