#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "diagnose/resolve/summarize.h"
#include "os/job_supervisor.h"
#include "publish/push/otlp/environment.h"
#include "publish/push/otlp/trace_context.h"

namespace gpuwhy::publish::otlp {

// One span for a job under `run`, and under it one for each phase of each GPU.
class JobTrace {
 public:
  // Just before the job starts. Nothing unless the OTEL_* variables ask for traces and this one is sampled.
  // `name` may be empty.
  static Result<std::optional<JobTrace>> begin(const std::vector<std::string>& command, const std::string& name);

  // For the job, so that its own spans fall under ours.
  std::string traceparent() const { return context_.traceparent(); }

  // One try, of 2 s at most, since the job's exit waits for it.
  Result<> send(const diagnose::Diagnosis& diagnosis, const os::JobEnd& end, std::string_view version) const;

 private:
  Destination destination_;
  Labels resource_;
  TraceContext context_;
  std::string parent_span_id_;
  std::string trace_state_;
  std::string name_;
  std::string command_;
  Time start_;
};

}  // namespace gpuwhy::publish::otlp
