#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "fabscope/core/text.hpp"
#include "fabscope/inventory/ethernet.hpp"

// A driver's own statistics are only to be had by ioctl: ethtool's netlink interface lacks them.
namespace fabscope {
namespace {

class EthtoolSocket {
 public:
  explicit EthtoolSocket(const std::string& interface)
      : handle_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
    interface.copy(request_.ifr_name, sizeof request_.ifr_name - 1);
  }
  EthtoolSocket(const EthtoolSocket&) = delete;
  EthtoolSocket& operator=(const EthtoolSocket&) = delete;
  ~EthtoolSocket() {
    if (handle_ >= 0) close(handle_);
  }

  // Replaces `head` with the kernel's, and returns the `room_bytes` that follow it. Sets errno on failure.
  template <class Head>
  std::optional<std::vector<char>> ask(Head& head, std::size_t room_bytes) {
    std::vector<char> buffer(sizeof head + room_bytes);
    std::memcpy(buffer.data(), &head, sizeof head);
    request_.ifr_data = buffer.data();
    if (ioctl(handle_, SIOCETHTOOL, &request_) != 0) return std::nullopt;
    std::memcpy(&head, buffer.data(), sizeof head);
    buffer.erase(buffer.begin(), buffer.begin() + sizeof head);
    return buffer;
  }

 private:
  int handle_;
  ifreq request_{};
};

}  // namespace

DriverStatistics read_ethtool_statistics(const std::string& interface) {
  EthtoolSocket driver(interface);
  ethtool_sset_info sets{.cmd = ETHTOOL_GSSET_INFO, .sset_mask = 1ULL << ETH_SS_STATS};
  std::uint32_t count = 0;
  const auto counts = driver.ask(sets, sizeof count);
  if (!counts) return errno == EOPNOTSUPP ? DriverStatistics(std::in_place) : std::nullopt;
  if (sets.sset_mask != 0) std::memcpy(&count, counts->data(), sizeof count);
  std::vector<Counter> counters;
  if (count == 0) return counters;

  // Most kernels write as many as the driver has by then, whatever the room; more queues mean more.
  constexpr std::size_t spare_counters = 1 << 15;
  ethtool_gstrings strings{.cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_STATS, .len = count};
  ethtool_stats statistics{.cmd = ETHTOOL_GSTATS, .n_stats = count};
  const auto names = driver.ask(strings, (count + spare_counters) * ETH_GSTRING_LEN);
  const auto values = driver.ask(statistics, (count + spare_counters) * sizeof(std::uint64_t));
  if (!names || !values || strings.len != count || statistics.n_stats != count) return std::nullopt;
  for (std::size_t index = 0; index < count; ++index) {
    const char* name = &(*names)[index * ETH_GSTRING_LEN];
    Counter& counter = counters.emplace_back();
    counter.name = trim(std::string_view(name, strnlen(name, ETH_GSTRING_LEN)));
    std::memcpy(&counter.value, &(*values)[index * sizeof counter.value], sizeof counter.value);
  }
  return counters;
}

}  // namespace fabscope
