#include "window.hpp"

#include <algorithm>
#include <cmath>

namespace fabscope::survey {
namespace {

// Subnet management has no flow control: what overruns a switch's small buffer is dropped, the subnet
// manager's packets too.
constexpr std::size_t subnet_window_packets = 16;
constexpr std::size_t performance_window_packets = 64;  // these have flow control
constexpr std::size_t packets_per_agent = 2;
constexpr double packets_per_second = 200'000;  // half a gigabit
constexpr double burst_seconds = 0.002;         // waits are in whole milliseconds
// A packet this late is in no buffer, so it leaves the window. Otherwise the ports that lead to one mute
// switch would hold up all the rest.
constexpr double overdue_seconds = 0.05;
constexpr double first_timeout_seconds = 0.25;  // it doubles with each try
constexpr unsigned tries_per_question = 3;
constexpr std::size_t losses_of_silence = packets_per_agent * tries_per_question;

}  // namespace

Window::Window(Host& host, const LocalPort& port, Service service, double deadline_seconds)
    : host_(host),
      wire_(host.open(port, service)),
      window_packets_(service == Service::subnet ? subnet_window_packets : performance_window_packets),
      deadline_seconds_(deadline_seconds) {}

void Window::ask(PortRef agent, Question question, Handlers handlers) {
  Agent& asked = agents_[{agent.node, agent.port}];
  asked.waiting.push_back({std::move(question), std::move(handlers)});
  give_turn(asked);
}

void Window::give_turn(Agent& agent) {
  if (agent.in_turn || agent.waiting.empty() || agent.in_flight >= packets_per_agent) return;
  agent.in_turn = true;
  turns_.push_back(&agent);
}

bool Window::run() {
  bool in_time = true;
  while (!turns_.empty() || !flights_.empty()) {
    const double now = host_.steady_seconds();
    in_time = now < deadline_seconds_;
    if (!in_time) break;
    double wake = send_what_may_go(now);
    if (turns_.empty() && flights_.empty()) break;
    for (const auto& [transaction, flight] : flights_) wake = std::min(wake, flight.due_seconds);
    // What has arrived comes first, so that a pause of this process loses nothing.
    if (const std::optional<Arrival> arrival = wire_->receive(std::max(wake - now, 0.0))) {
      take(*arrival);
      continue;
    }
    const auto late = std::ranges::find_if(
        flights_, [now](const auto& flight) { return flight.second.due_seconds <= now; });
    if (late != flights_.end()) settle(late->first, Reply::unrelated, {});
  }
  if (!in_time) drain();
  turns_.clear();
  flights_.clear();
  agents_.clear();
  return in_time;
}

// ibsim's library crashes on a reply to a wire that has been closed.
void Window::drain() {
  const double end = deadline_seconds_ + first_timeout_seconds;
  while (!flights_.empty()) {
    const std::optional<Arrival> arrival = wire_->receive(std::max(end - host_.steady_seconds(), 0.0));
    const bool settled = arrival && flights_.erase(transaction_of(arrival->mad)) != 0;
    if (!settled && host_.steady_seconds() >= end) return;
  }
}

double Window::send_what_may_go(double now) {
  while (!turns_.empty()) {
    if (flights_.size() >= window_packets_) {
      const double opens = std::prev(flights_.end(), window_packets_)->second.sent_seconds + overdue_seconds;
      if (opens > now) return std::min(opens, deadline_seconds_);
    }
    if (next_send_seconds_ > now) return next_send_seconds_;
    Agent& agent = *turns_.front();
    turns_.pop_front();
    agent.in_turn = false;
    send_next(agent, now);
    give_turn(agent);
  }
  return deadline_seconds_;
}

void Window::send_next(Agent& agent, double now) {
  Pending pending = std::move(agent.waiting.front());
  agent.waiting.pop_front();
  if (agent.losses_in_a_row >= losses_of_silence) {
    if (pending.handlers.lost) pending.handlers.lost();
    return;
  }
  next_send_seconds_ = std::max(next_send_seconds_, now - burst_seconds) + 1 / packets_per_second;
  const double timeout = std::ldexp(first_timeout_seconds, static_cast<int>(pending.tries++));
  const std::uint32_t transaction = ++last_transaction_;
  const bool sent = wire_->send(Get(pending.question, transaction), timeout);
  ++agent.in_flight;
  flights_.emplace(transaction, Flight{&agent, std::move(pending), now, sent ? now + timeout : now});
}

void Window::take(const Arrival& arrival) {
  const auto flight = flights_.find(transaction_of(arrival.mad));
  if (flight == flights_.end()) return;
  if (arrival.returned) return settle(flight->first, Reply::unrelated, {});
  const Reply reply = classify_reply(arrival.mad, flight->second.pending.question);
  // A busy agent is left alone until the timeout.
  if (reply == Reply::answer || reply == Reply::refusal) settle(flight->first, reply, arrival.mad);
}

void Window::settle(std::uint32_t transaction, Reply reply, const Mad& mad) {
  Flight flight = std::move(flights_.extract(transaction).mapped());
  Agent& agent = *flight.agent;
  const Handlers& handlers = flight.pending.handlers;
  --agent.in_flight;
  agent.losses_in_a_row = reply == Reply::unrelated ? agent.losses_in_a_row + 1 : 0;
  if (reply == Reply::answer) {
    handlers.answered(payload_of(mad));
  } else if (reply == Reply::refusal) {
    if (handlers.refused) handlers.refused();
  } else if (flight.pending.tries < tries_per_question) {
    agent.waiting.push_front(std::move(flight.pending));
  } else if (handlers.lost) {
    handlers.lost();
  }
  give_turn(agent);
}

}  // namespace fabscope::survey
