#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fabscope/survey/subnet.hpp"

// The packet layer under a survey: libibumad, or a test's fake.
namespace fabscope::survey {

using Mad = std::array<std::uint8_t, 256>;
// The port to leave by at each hop, the local port first. Empty for the local node.
using DirectedRoute = std::vector<std::uint8_t>;
inline constexpr std::size_t max_directed_hops = 63;

// The management classes, by their numbers.
enum class Service : std::uint8_t { performance = 0x04, subnet = 0x81 };

struct Attribute {
  Service service = Service::subnet;
  std::uint16_t id = 0;
};

struct Question {
  Attribute attribute;
  std::uint32_t index = 0;  // a port, or a block of a table
  DirectedRoute route;      // for the subnet service
  std::uint64_t m_key = 0;
  std::uint16_t lid = 0;  // for the performance service
};

// The only packet that a Wire takes. The same device could reconfigure the fabric or clear its counters, so
// nothing can give this one another method.
class Get {
 public:
  Get(const Question& question, std::uint32_t transaction);

  [[nodiscard]] const Mad& mad() const { return mad_; }
  [[nodiscard]] std::uint16_t lid() const { return lid_; }

 private:
  Mad mad_{};
  std::uint16_t lid_;
};

struct Arrival {
  Mad mad{};
  bool returned = false;  // it is the request itself, which got no answer
};

// One service on one local port.
class Wire {
 public:
  virtual ~Wire() = default;
  // False if it could not be sent.
  virtual bool send(const Get& get, double timeout_seconds) = 0;
  virtual std::optional<Arrival> receive(double wait_seconds) = 0;
};

struct LocalPort {
  std::string device;
  std::uint32_t number = 0;
  std::uint64_t guid = 0;
  bool infiniband = true;
  LinkState state = LinkState::unknown;
  // Not so on a virtual function, or on an XDR adapter, which has an SMI device with the same port GUID.
  bool sends_smps = true;

  [[nodiscard]] std::string name() const { return device + ':' + std::to_string(number); }
};

// These throw InputError.
class Host {
 public:
  virtual ~Host() = default;
  virtual std::vector<LocalPort> ports() = 0;
  virtual std::unique_ptr<Wire> open(const LocalPort& port, Service service) = 0;
  virtual double steady_seconds() = 0;
};

std::unique_ptr<Host> this_host();

Survey survey_from(Host& host, const SurveyOptions& options);
std::vector<std::string> check_access_from(Host& host, const SurveyOptions& options);

}  // namespace fabscope::survey
