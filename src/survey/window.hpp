#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "fabscope/survey/packets.hpp"
#include "mad.hpp"

namespace fabscope::survey {

struct Handlers {
  std::function<void(Payload)> answered;
  std::function<void()> refused;  // these two may be empty
  std::function<void()> lost;
};

// Keeps a paced window of questions in flight on one wire, and repeats those that are lost.
class Window {
 public:
  Window(Host& host, const LocalPort& port, Service service, double deadline_seconds);

  // `agent` stands for whoever is to answer. Agents take turns, and once one has fallen silent the rest of
  // its questions are lost without being sent. Handlers may ask more.
  void ask(PortRef agent, Question question, Handlers handlers);
  // Until every question is settled. False at the deadline, which drops the rest without a handler's call.
  bool run();

 private:
  struct Pending {
    Question question;
    Handlers handlers;
    unsigned tries = 0;
  };
  struct Agent {
    std::deque<Pending> waiting;
    std::size_t in_flight = 0;
    std::size_t losses_in_a_row = 0;
    bool in_turn = false;
  };
  struct Flight {
    Agent* agent = nullptr;
    Pending pending;
    double sent_seconds = 0;
    double due_seconds = 0;
  };

  void give_turn(Agent& agent);
  // Returns when it could next send without an arrival.
  double send_what_may_go(double now);
  void send_next(Agent& agent, double now);
  void drain();
  void take(const Arrival& arrival);
  void settle(std::uint32_t transaction, Reply reply, const Mad& mad);

  Host& host_;
  std::unique_ptr<Wire> wire_;
  std::size_t window_packets_;
  double deadline_seconds_;
  std::map<std::pair<NodeId, std::uint32_t>, Agent> agents_;
  std::deque<Agent*> turns_;
  std::map<std::uint32_t, Flight> flights_;  // by transaction, and so by age
  std::uint32_t last_transaction_ = 0;
  double next_send_seconds_ = 0;
};

}  // namespace fabscope::survey
