#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "fabscope/plan/round.hpp"

namespace fabscope {

class FabricMap;

// Appends the switch-to-switch links that data from src to dst crosses. Ids are small numbers, and the two
// directions of a cable have different ones.
using RouteLookup = std::function<void(EndpointId src, EndpointId dst, std::vector<std::uint32_t>& links)>;

struct PlanOptions {
  // Optional: the pairs still to measure, for --resume and --retest.
  std::function<bool(EndpointId src, EndpointId dst)> wanted;
  // Optional, for --retest: every port first meets several partners, in those pairs for which this holds.
  std::function<bool(EndpointId src, EndpointId dst)> unscreened;
  // Optional: splits rounds until their flows share no link. Patterns that are meant to collide ignore it.
  RouteLookup route;
  // Where the ports sit in the fabric that `route` follows. Pattern::cover needs it.
  std::shared_ptr<const FabricMap> routed_fabric;
  bool narrows_pairs = false;  // to the direction that is wanted
  double soaked_seconds = 0;   // by earlier jobs
};

// One pass of the pattern over a healthy fabric.
struct PlanSize {
  std::uint64_t rounds = 0;
  std::uint64_t pairs = 0;  // ordered; one that is measured twice counts twice
  std::uint64_t latency_steps = 0;
  std::uint64_t bandwidth_steps = 0;
  std::uint64_t rows = 0;
};

// Whether `options` has the routes that Pattern::cover needs.
bool can_cover(const RunInfo& run, const PlanOptions& options);

// Throws InputError if the pattern finds no pair among the run's endpoints, names one that is not there, or
// lacks its routes.
void check_plan(const RunInfo& run, const PlanOptions& options = {});
PlanSize size_of_plan(const RunInfo& run, const PlanOptions& options = {});

// Plans the run's pattern and finishes it on any fabric: each planned pair ends with a row for each test and
// size. `run` and `clock` must outlive the planner, which only reads the time from `clock`.
std::unique_ptr<Planner> make_sweep_planner(const RunInfo& run, const RoundRunner& clock,
                                            PlanOptions options = {});

inline constexpr std::uint16_t max_queue_pairs = 256;

// The same for both directions. It leaves room within 20 bits for one more label for each queue pair.
std::uint32_t flow_label_of(std::uint64_t seed, EndpointId one, EndpointId other);

}  // namespace fabscope
