#pragma once

#include "criteria.hpp"

// The switches' own view, as part of a verdict.
namespace fabscope::verdict {

// Fills the dossier's view and its diagnosis, if there is a topology or a survey. Throws InputError for a
// survey of another fabric.
void study_switches(Dossier& dossier);
void judge_surveys(const Dossier& dossier, Ledger& ledger);
// For the report.
SwitchSummary summarize_switches(const Dossier& dossier, const Entries& entries);

// "leaf-03 port 17 (rack 12, U40)"
std::string port_words(const Dossier& dossier, PortRef at);
// The first few.
std::string ports_words(const Dossier& dossier, const std::vector<PortRef>& ports);
std::string switch_evidence(const Dossier& dossier, const Hypothesis& hypothesis);
std::string switch_advice(const Hypothesis& lead);
// Where a port's cable goes, and whether the switch clears it. Empty if that is unknown, or no help.
std::string cable_advice(const Dossier& dossier, const Cause& cause);
void note_switches(const Dossier& dossier, std::vector<std::string>& notes);
// Takes out of `gaps` what the surveys cover, and adds what they leave.
void revise_gaps(const Dossier& dossier, std::vector<std::string>& gaps);

}  // namespace fabscope::verdict
