#pragma once

#include <map>
#include <string_view>

#include "diagnose/servers/server_run.h"
#include "diagnose/window/event_log.h"
#include "diagnose/window/gpu_runs.h"
#include "diagnose/window/job_phases.h"
#include "diagnose/window/job_run.h"
#include "model/source.h"

namespace gpuwhy::diagnose {

// All that the engine keeps of a source, apart from what each detector keeps for itself.
struct Run {
  TimeBase time_base = TimeBase::Utc;
  Time start;
  Time end;
  double seconds = 0;       // covered by samples
  double span_seconds = 0;  // from the beginning of the first sample's span to `end`, with any gaps
  GpuRuns gpus;
  std::map<std::string, GpuWindow> sensors;  // by id; the `gpu` of each is the sensor itself
  std::map<std::string, ServerRun> servers;  // by id
  EventLog events;
  JobRun job;
  JobPhases job_phases;
  bool diagnosed_by_job = false;  // the findings are merged from each job's own diagnosis

  const GpuRun* find(std::string_view gpu_id) const { return gpus.find(gpu_id); }
  GpuRuns::List gpus_of(const JobKey& key) const { return gpus.of_job(key); }

  // The server of the GPU's main process, if its requests were read. Null otherwise.
  const ServerRun* server_on(const GpuRun& gpu) const;

  // Of all its GPUs together.
  Coverage coverage() const;

  // "8 x NVIDIA H200"
  std::string hardware() const;

  std::string when(Time time) const { return describe_time(time, time_base); }
};

}  // namespace gpuwhy::diagnose
