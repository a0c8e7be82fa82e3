#include "app/run/run_job.h"

#include "app/job_progress.h"
#include "app/run/job_monitor.h"
#include "app/run/job_source.h"
#include "app/run/job_tracer.h"
#include "app/run/kineto_daemon.h"
#include "app/run/queued_stderr.h"
#include "base/text.h"
#include "collect/job/progress_file.h"
#include "collect/job/step_throughput.h"
#include "collect/simulated_device.h"
#include "os/console.h"
#include "os/environment.h"
#include "publish/push/otlp/job_trace.h"

namespace gpuwhy::app {
namespace {

void tell_trace_failed(const Error& error) { tell_output_failed({"the trace is not sent: " + error.message}); }

std::optional<publish::otlp::JobTrace> begin_trace(const RunOptions& options) {
  if (options.simulates_gpu) return std::nullopt;  // a trace has no mark for simulated readings
  return publish::otlp::JobTrace::begin(options.job, options.name).map_error(tell_trace_failed).value_or(std::nullopt);
}

void monitor(const RunOptions& options, const os::SupervisedJob& job,
             const std::optional<publish::otlp::JobTrace>& trace,
             const std::optional<os::TemporaryFolder>& for_kineto) {
  QueuedStderr messages;
  const auto diagnosis = open_job(options, job).and_then([&](JobSource source) {
    if (for_kineto)
      source.samples = with_one_trace(std::move(source.samples), for_kineto->path(), options.trace_length.value_or(0s));
    return monitor_job(options, job, source, messages);
  });
  if (!diagnosis) return os::tell(sprint("not monitoring the job: {}", diagnosis.error().message));
  if (const auto end = job.end(); end && trace)
    trace->send(*diagnosis, *end, options.version).map_error(tell_trace_failed);
}

}  // namespace

RunEnd run_job(RunOptions options) {
  // A file that the user has named is theirs, and stays. What is already in it is not this job's.
  std::optional<JobProgressFile> own_file;
  std::string& progress = options.source.live.progress_file;
  if (progress.empty()) progress = os::environment_variable(collect::kProgressVariable);
  if (progress.empty()) progress = own_file.emplace(options.job).path();
  if (own_file && is_srun(options.job) && collect::mark_as_read_by_run(progress))
    options.source.node_progress_file = progress;
  options.source.live.progress_from = os::file_size(progress);
  // A job may count on the variable, so it is set even if there is nowhere to write.
  os::set_environment_variable(collect::kProgressVariable, progress.empty() ? "/dev/null" : progress);
  std::optional<os::TemporaryFile> gpu_queue;
  if (options.simulates_gpu) {
    const std::string& path = gpu_queue.emplace("simulated-gpu").path();
    options.source.live.simulated_gpu = path.empty() ? "/dev/null" : path;
    os::set_environment_variable(collect::kSimulatedGpuVariable, options.source.live.simulated_gpu);
  }
  std::optional<os::TemporaryFolder> for_kineto;
  if (options.trace_length && !for_kineto.emplace("trace").path().empty()) direct_kineto_to(for_kineto->path());
  const auto trace = begin_trace(options);
  if (trace) os::set_environment_variable("TRACEPARENT", trace->traceparent());
  // A node tells of a rank's end at its next tick.
  const Duration lag = is_srun(options.job) ? std::min<Duration>(3 * options.source.live.interval, 5s) : 0s;
  const os::JobEnd end = os::supervise_job(
      options.job, [&](const os::SupervisedJob& job) { monitor(options, job, trace, for_kineto); }, lag);
  // A trainer that outlives its launcher would die of a missing file.
  if (own_file && end.left_processes) own_file->leave_behind();
  return {end, end.outcome ? std::optional(static_cast<Severity>(*end.outcome)) : std::nullopt};
}

}  // namespace gpuwhy::app
