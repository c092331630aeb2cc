#include "fake_subnet.hpp"

#include <algorithm>
#include <deque>

namespace fabscope::survey::fake {
namespace {

constexpr std::size_t data = 64;

void put(Mad& mad, std::size_t at, std::size_t bytes, std::uint64_t value) {
  for (; bytes > 0; value >>= 8) mad.at(at + --bytes) = value & 0xff;
}

std::uint64_t number_at(const Mad& mad, std::size_t at, std::size_t bytes) {
  std::uint64_t value = 0;
  for (; bytes > 0; --bytes) value = value << 8 | mad.at(at++);
  return value;
}

void put_port_info(const Node& node, std::size_t number, Mad& mad) {
  const Port& port = node.ports.at(number);
  if (!node.is_switch || number == 0) {
    put(mad, data, 8, node.m_key);
    put(mad, data + 16, 2, node.lid);
    put(mad, data + 20, 4, 0xc000);  // extended speeds, and a second mask
    put(mad, data + 60, 2, 0x1c22);  // up to XDR, and PortInfoExtended
  }
  const bool up = port.peer >= 0 || number == 0;
  const auto extended = [](Speed speed) { return speed == Speed::hdr ? 4 : speed >= Speed::ndr ? 8 : 0; };
  const int enabled = extended(port.enabled) == 0 ? 30 : 2 * extended(port.enabled) - 1;
  mad[data + 29] = mad[data + 30] = 0x13;  // 1x, 2x and 4x
  mad[data + 31] = port.width;
  mad[data + 32] = 0x70 | (up ? 4 : 1);
  mad[data + 33] = up ? 0x50 : 0x20;
  mad[data + 35] = 0x47;  // QDR, on any faster link too
  mad[data + 56] = (port.active == Speed::xdr ? 0x20 : 0) | (port.enabled == Speed::xdr ? 0x09 : 0);
  mad[data + 62] = extended(port.active) << 4 | 0xf;
  mad[data + 63] = enabled;
}

void put_counters(const Node& node, int attribute, Mad& mad) {
  if (attribute == 0x01) {
    put(mad, data, 2, 0x0101);
    put(mad, data + 2, 2, node.counter_mask);
    put(mad, data + 4, 4, node.wide_errors ? 2 << 5 : 0);
    return;
  }
  const Port& port = node.ports.at(mad[data + 1]);
  if (attribute == 0x12) {
    put(mad, data + 4, 2, std::min<std::uint64_t>(port.symbol_errors, 0xffff));
    mad[data + 19] = 0x9a;
    put(mad, data + 24, 4, std::min<std::uint64_t>(port.xmit_data, 0xffffffff));
    return;
  }
  put(mad, data + 8, 8, port.xmit_data);
  if (!node.wide_errors) return;
  for (std::size_t counter = 0; counter < 14; ++counter) put(mad, data + 72 + 8 * counter, 8, 100 + counter);
  put(mad, data + 72, 8, port.symbol_errors);
}

class FakeWire : public Wire {
 public:
  FakeWire(Subnet& subnet, std::string port, Service service)
      : subnet_(subnet), port_(std::move(port)), service_(service) {}

  bool send(const Get& get, double /*timeout_seconds*/) override {
    subnet_.sent.push_back(get.mad());
    subnet_.used.emplace(port_, service_);
    std::optional<Mad> reply = subnet_.reply_to(get, subnet_.attached.at(port_));
    if (reply && subnet_.tamper(*reply))
      replies_.emplace_back(subnet_.clock_seconds + subnet_.latency_seconds, *reply);
    std::size_t& most = subnet_.most_replies_under_way[service_];
    most = std::max(most, replies_.size());
    return true;
  }

  std::optional<Arrival> receive(double wait_seconds) override {
    const double until = subnet_.clock_seconds + std::max(wait_seconds, 1e-3);
    const bool arrives = !replies_.empty() && replies_.front().first <= until;
    subnet_.clock_seconds = arrives ? std::max(subnet_.clock_seconds, replies_.front().first) : until;
    if (!arrives) return std::nullopt;
    const Arrival arrival{replies_.front().second};
    replies_.pop_front();
    return arrival;
  }

 private:
  Subnet& subnet_;
  std::string port_;
  Service service_;
  std::deque<std::pair<double, Mad>> replies_;
};

}  // namespace

int Subnet::add(const std::string& name, int ports) {
  const int id = static_cast<int>(nodes.size());
  nodes.push_back({.is_switch = ports > 2,
                   .name = name,
                   .guid = 0x1000ULL * (id + 1),
                   .lid = static_cast<std::uint16_t>(id + 1),
                   .ports = std::vector<Port>(ports + 1)});
  return id;
}

void Subnet::link(int node, int port, int peer, int peer_port) {
  nodes[node].ports[port] = {.peer = peer, .peer_port = peer_port};
  nodes[peer].ports[peer_port] = {.peer = node, .peer_port = port};
}

void Subnet::attach(const std::string& device, int node, int port) {
  local_ports.push_back({.device = device,
                         .number = static_cast<std::uint32_t>(port),
                         .guid = nodes[node].guid + port,
                         .state = LinkState::active});
  attached[local_ports.back().name()] = {node, port};
}

Node& Subnet::operator[](const std::string& name) { return *std::ranges::find(nodes, name, &Node::name); }

void Subnet::add_tree(int spines, const std::string& device) {
  const std::array leaves{add("leaf1", 5 + spines), add("leaf2", 5 + spines)};
  for (int host = 0; host < 4; ++host) {
    const int adapter = add("cn" + std::to_string(host + 1) + " " + device, 2);
    link(adapter, 1, leaves[host / 2], 1 + host % 2);
    if (host == 0) attach(device, adapter);
  }
  for (int number = 1; number <= spines; ++number) {
    const int spine = add("spine" + std::to_string(number), 4);
    for (const int leaf : {0, 1}) link(spine, 1 + leaf, leaves[leaf], 4 + number);
  }
}

std::unique_ptr<Wire> Subnet::open(const LocalPort& port, Service service) {
  return std::make_unique<FakeWire>(*this, port.name(), service);
}

std::optional<Mad> Subnet::reply_to(const Get& get, std::pair<int, int> from) {
  Mad mad = get.mad();
  const bool directed = mad[1] == 0x81;
  auto [at, arrival] = from;
  if (!directed) at = static_cast<int>(std::ranges::find(nodes, get.lid(), &Node::lid) - nodes.begin());
  for (int hop = 1; directed && hop <= mad[7]; ++hop) {
    const bool forwards = nodes[at].is_switch || (hop == 1 && mad[129] == arrival);
    const Port& exit = nodes[at].ports.at(mad[128 + hop]);
    if (!forwards || nodes[at].answers_left == 0 || exit.peer < 0 || exit.drops) return std::nullopt;
    at = exit.peer;
    arrival = exit.peer_port;
  }
  Node& node = nodes.at(at);
  if (directed && node.m_key != 0 && node.m_key != number_at(mad, 24, 8)) {
    ++wrong_keys;
    return std::nullopt;
  }
  const int attribute = static_cast<int>(number_at(mad, 16, 2));
  const int listed = directed ? attribute : 0x400 + attribute;
  if (node.answers_left == 0 || node.ignores.contains(listed)) return std::nullopt;
  --node.answers_left;
  mad[3] = 0x81;
  mad[4] = directed ? 0x80 : 0;
  put(mad, 8, 4, 0xabcd);  // as the kernel does
  if (!directed) put_counters(node, attribute, mad);
  if ((directed && !answer_smp(node, arrival, mad)) || node.refuses.contains(listed)) mad[5] = 0x0c;
  return mad;
}

bool Subnet::answer_smp(const Node& node, int arrival, Mad& mad) const {
  const std::size_t index = number_at(mad, 20, 4);
  switch (number_at(mad, 16, 2)) {
    case 0x10:
      std::ranges::copy(node.name, mad.begin() + data);
      return true;
    case 0x11:
      mad[data + 2] = node.is_switch ? 2 : 1;
      mad[data + 3] = node.ports.size() - 1;
      put(mad, data + 12, 8, node.guid);
      put(mad, data + 20, 8, node.guid + (node.is_switch ? 0 : arrival));
      put(mad, data + 30, 2, node.is_switch ? 0xd2f2 : 0x1021);
      mad[data + 36] = arrival;
      put(mad, data + 37, 3, node.vendor);
      return true;
    case 0x12:
      put(mad, data, 2, 0xc000);
      put(mad, data + 6, 2, top_lid);
      return node.is_switch;
    case 0x15:
      put_port_info(node, index, mad);
      return true;
    case 0x19:
      for (std::size_t entry = 0; entry < 64; ++entry) mad[data + entry] = route_of(node, 64 * index + entry);
      return node.is_switch;
    case 0x33:
      mad[data + 3] = node.ports.at(index).fec != 0 ? 1 : 0;
      mad[data + 5] = node.ports.at(index).fec;
      return true;
    case 0xff20:
      mad[data + 3] = node.adaptive ? 0x07 : 0x06;
      return node.is_switch;
    case 0xff90:
      mad[data + 7] = mad[data + 11] = mad[data + 15] = node.ports.at(index).active == Speed::fdr10 ? 1 : 0;
      mad[data + 17] = node.ports.at(index).fec << 4;
      return true;
    default:
      return false;
  }
}

}  // namespace fabscope::survey::fake
