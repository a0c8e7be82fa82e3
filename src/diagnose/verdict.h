#pragma once

#include <string_view>
#include <vector>

#include "diagnose/unchecked.h"
#include "diagnose/window/run.h"
#include "model/finding.h"

namespace gpuwhy::diagnose {

// From the best to the worst.
enum class Verdict : uint8_t { Idle, Healthy, Inconclusive, Problem };

std::string_view name_of(Verdict verdict);

// What keeps a GPU with no problem from being called healthy or idle.
enum class Doubt : uint8_t {
  None,
  Finding,  // one that is suspected, or information that does not go with health
  NoUtilization,
  Spins,
  MayHaveHung,
  OnlyHolds,
  Stopped,
  StoppedReporting,  // the GPU went on working, but the job finished no more steps
  JobFailed,
  Snapshot,
  TooShort,
  LowClock,
  ParkedMemoryClock,
  PartlyBusy,
  LightLoad,
  UnknownPowerScale,
  OnlyUtilization,
  GpusUnused,  // a job ran, and left them all idle
  UnreadServer,
  OneScrape,
  NoServerProgress,  // it has requests, and no counter shows that they get anywhere
};

struct Judgement {
  Verdict verdict = Verdict::Inconclusive;
  Doubt doubt = Doubt::NoUtilization;

  bool operator==(const Judgement&) const = default;
};

struct Assessment {
  Judgement overall;               // the worst of the GPUs' and the findings'
  std::vector<Judgement> gpus;     // in the run's order
  std::vector<Judgement> servers;  // likewise
  std::vector<Unchecked> unchecked;
};

// `unconfirmed` are findings that are not shown, and still stand in the way of an all-clear.
Assessment assess(const Run& run, const Findings& findings, const Findings& unconfirmed = {});

inline bool is_a_problem(const Finding& finding) { return finding.severity > Severity::Info && !finding.suspected; }

// Whether a finding that is no problem rules out `healthy` all the same.
bool casts_doubt(const Finding& finding);

// What it did for most of its work; but in a job that has hung, what it does in the hang.
State state_to_show(const GpuRun& gpu, const Findings& findings);

// The verdict leaves out the time after the last work, but a job that is still there may have stalled.
bool has_stopped_and_stayed(const GpuRun& gpu);

}  // namespace gpuwhy::diagnose
