#include "trace_words.hpp"

namespace fabscope::verdict {
namespace {

const char* tracing_words(diagnosis::Tracing tracing) {
  using diagnosis::Tracing;
  switch (tracing) {
    case Tracing::slow_cable:
      return "Tracing: flow labels whose path crosses the named cable were slow, and other labels of the "
             "same pairs were not.";
    case Tracing::dead_cable:
      return "Tracing: the traces of failed flows stop at the two named routers, from either side, and other "
             "labels of the same pairs work.";
    case Tracing::unknown_ports:
      return "Tracing does not work here: the flows' UDP source ports are not known. --transport verbs with "
             "RC or UC chooses them.";
    case Tracing::no_router:
      return "Tracing does not work here: no router answered. The bad pairs share one layer 2 network, or "
             "ICMP Time Exceeded is off or filtered.";
    case Tracing::one_router:
      return "Tracing does not work here: only one router answered between the bad pairs. They share a leaf, "
             "or a tunnel or a filter hides the hops.";
    case Tracing::paths_vary:
      return "Tracing does not work here: one flow took different paths, as where switches spray packets or "
             "route adaptively.";
    case Tracing::no_cable:
      break;
  }
  return "Tracing named no cable for some bad pairs: none tells their bad paths from their good ones. The "
         "fault is elsewhere, or too few replies came, or the switches hash on more than addresses and UDP "
         "ports.";
}

}  // namespace

std::string traced_cable_advice(Symptom symptom) {
  if (symptom == Symptom::dead) {
    return "These are addresses of the leaf and the spine; a dead cable shows none of its own. Find the port "
           "between them that is up and forwards nothing, shut it down, and check its optics, neighbour "
           "entry and BFD.";
  }
  return "Find the routers' ports with these addresses. Check their speed, FEC and CRC counters, shapers and "
         "PFC settings; reseat or replace the cable and its optics.";
}

void note_tracing(const diagnosis::Diagnosis& diagnosis, std::vector<std::string>& notes) {
  for (const diagnosis::Tracing tracing : diagnosis.tracing) notes.emplace_back(tracing_words(tracing));
}

}  // namespace fabscope::verdict
