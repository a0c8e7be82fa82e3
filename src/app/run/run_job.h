#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/resolve/summarize.h"
#include "os/job_supervisor.h"
#include "sources/open_source.h"

namespace gpuwhy::app {

struct RunOptions {
  std::vector<std::string> job;
  sources::SourceOptions source;
  diagnose::Assumptions assumptions;
  std::string name;  // of the workload, for its baseline
  std::string version;

  // Each is empty if it is not wanted.
  std::string recording;
  std::string report;
  std::string json_file;
  bool force = false;

  bool simulates_gpu = false;  // one simulated GPU takes the place of the real ones
  bool json = false;           // stderr then gets one JSON document, and no news before it
  std::optional<Severity> fail_on;
  std::optional<Duration> kill_on_hang;
  std::optional<Duration> trace_length;  // of the one trace to ask PyTorch for
};

struct RunEnd {
  os::JobEnd job;
  std::optional<Severity> worst;  // of the findings, and Info with none; nothing if there was no verdict
};

// Runs the job, with a monitor beside it that records it, raises alarms and gives the verdict.
RunEnd run_job(RunOptions options);

}  // namespace gpuwhy::app
