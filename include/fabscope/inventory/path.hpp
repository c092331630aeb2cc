#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fabscope/core/endpoint.hpp"
#include "fabscope/core/outcome.hpp"
#include "fabscope/core/settings.hpp"

// The addresses that a pair uses. Swapping the two endpoints swaps the two ends of the result and changes
// nothing else, so each end can choose on its own. The state of the ports is not looked at.
namespace fabscope {

struct VerbsPath {
  Outcome outcome;  // if not ok, only `why` is set
  std::string why;  // this choice, or what is lacking
  GidEntry source_gid;
  GidEntry destination_gid;
  bool global = false;  // send a GRH
  bool routed = false;  // between InfiniBand subnets
  // What addresses an end from the other subnet, in place of its LID; else 0.
  std::uint16_t source_flid = 0;
  std::uint16_t destination_flid = 0;
  std::uint16_t source_pkey_index = 0;
  std::uint16_t destination_pkey_index = 0;
  std::uint32_t mtu_bytes = 0;  // the smallest of both ends' and --mtu
};

VerbsPath choose_verbs_path(const Endpoint& source, const Endpoint& destination,
                            const AddressSettings& settings);

// For cm and tcp. Never a link-local IPv6 address.
struct IpPath {
  Outcome outcome;
  std::string why;
  IpAddress source;
  IpAddress destination;
};

IpPath choose_ip_path(const Endpoint& source, const Endpoint& destination, const AddressSettings& settings);

// The entry that a port uses with a peer that is set up like itself.
std::optional<GidEntry> preferred_gid(const Endpoint& port, const AddressSettings& settings);
std::optional<IpAddress> preferred_address(const Endpoint& port, const AddressSettings& settings);

// Throws InputError for an override that does not apply to the transport, or that no active port on a rail
// can meet. Where only some ports cannot, their pairs fail with Status::no_address.
void validate_address_settings(const std::vector<Endpoint>& endpoints, const AddressSettings& settings,
                               Transport transport);

}  // namespace fabscope
