#pragma once

#include <functional>
#include <string>

#include "fabscope/campaign/campaign.hpp"
#include "fabscope/core/error.hpp"
#include "fabscope/doctor/output.hpp"
#include "fabscope/inventory/rails.hpp"

// The two jobs that run on many ranks. Every rank calls them; rank 0 alone calls `prepare`, prints and
// writes.
namespace fabscope {

inline constexpr double default_rank_timeout_seconds = 20;

struct SweepRequest {
  RunInfo run;  // settings and provenance; the job adds what it finds
  bool transport_chosen = false;
  RailOptions rails;
  CampaignOptions campaign;
  bool print_timings = false;
};

ExitStatus run_sweep(double rank_timeout_seconds, const std::function<SweepRequest()>& prepare);

struct DoctorRequest {
  Settings settings;
  bool transport_chosen = false;
  bool memory_chosen = false;
  RailOptions rails;
  std::string sysfs_root;  // empty: this running system
  std::string capture_folder;
  std::shared_ptr<const Spec> spec;
  DoctorFormat format = DoctorFormat::text;
};

ExitStatus run_doctor(double rank_timeout_seconds, const std::function<DoctorRequest()>& prepare);

// Calls `speak` on rank 0 only, and keeps the other ranks from ending the job before it has spoken.
void speak_once(const std::function<void()>& speak);

}  // namespace fabscope
