// Runs the tracer without an adapter, and prints a line for each label: trace_flows SOURCE DESTINATION
// LABEL...
#include <fmt/core.h>

#include "fabscope/inventory/address.hpp"
#include "fabscope/transport/tracer.hpp"

int main(int count, char** words) {
  using namespace fabscope;
  const std::vector<std::string> args(words + 1, words + count);
  const std::optional<AddressBytes> source = args.size() > 2 ? parse_address(args[0]) : std::nullopt;
  const std::optional<AddressBytes> destination = args.size() > 2 ? parse_address(args[1]) : std::nullopt;
  if (!source || !destination) return 2;
  std::vector<FlowAddress> flows;
  for (std::size_t index = 2; index < args.size(); ++index)
    flows.push_back({*source, *destination, "", static_cast<std::uint32_t>(std::stoul(args[index]))});
  for (const std::optional<FlowTrace>& trace : trace_flows(flows, [] { return true; }))
    fmt::print("{}\n", trace ? event_of(*trace, 0).hops : "untraced");
}
