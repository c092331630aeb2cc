#pragma once

#include "fabscope/diagnosis/hypothesis.hpp"

namespace fabscope::diagnosis {

// It holds for each of its ports whoever the partner is, and so may be of their way to the GPU.
inline bool is_of_ports(const Hypothesis& one) {
  const FindingKind kind = one.component().kind;
  return (kind == FindingKind::port || kind == FindingKind::host || kind == FindingKind::rail ||
          kind == FindingKind::fabric) &&
         one.extent != Extent::some_pairs &&
         (one.extent != Extent::under_load || one.basis == Basis::rails_at_once);
}

// What a port must have met from host memory, if the hypothesis is to be of its GPU path.
inline Clause control_clause(const Hypothesis& one) {
  if (one.basis == Basis::rails_at_once) return Clause::rails_at_once;
  return one.symptom == Symptom::slow      ? Clause::fraction_of_peers
         : one.symptom == Symptom::latency ? Clause::latency_ratio
                                           : Clause::connectivity;
}

}  // namespace fabscope::diagnosis
