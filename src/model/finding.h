#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/window.h"

namespace gpuwhy::inline model {

enum class Severity : uint8_t { Info, Warning, Critical };
enum class Confidence : uint8_t { Low, Medium, High };

inline constexpr std::array kSeverities{Severity::Info, Severity::Warning, Severity::Critical};

std::string_view name_of(Severity severity);
std::string_view name_of(Confidence confidence);
std::optional<Severity> severity_named(std::string_view name);

inline Confidence lowered(Confidence confidence) {
  return confidence == Confidence::High ? Confidence::Medium : Confidence::Low;
}

struct Finding {
  std::string id;  // ids and causes are a public contract
  std::string cause;
  Severity severity = Severity::Info;
  Confidence confidence = Confidence::Low;
  std::vector<EntityPtr> gpus;          // none if it is the driver's, or the GPU cannot be told
  std::vector<EntityPtr> waiting_gpus;  // of the same job, held up by those
  std::vector<EntityPtr> odd_gpus;      // in a hang, those that the spinning ones seem to wait for
  std::string job;
  Time start;
  Time end;
  double seconds_lost = 0;    // GPU-seconds at stake, over all its GPUs
  double seconds_waited = 0;  // by each waiting or odd GPU; the ledger adds it to seconds_lost
  std::optional<double> cost_lost;
  std::optional<double> speedup;  // the most that a cure could give
  bool suspected = false;         // it needs more time than it has been seen for
  bool needs_detail = false;      // summaries of the same time would not give it again
  std::string summary;
  std::vector<std::string> evidence;
  std::vector<std::string> advice;
};

using Findings = std::vector<Finding>;

// What one finding costs one GPU.
struct Loss {
  std::string gpu;  // its id
  std::string id;
  std::string cause;
  double seconds = 0;
};

// With the GPU, job and times of `episode`.
Finding finding_about(const GpuWindow& episode, std::string id, Severity severity, Confidence confidence);

// The most severe first, and among equals the most time at stake.
void rank(Findings& findings);

// The GPU waits for its own job.
bool is_about_gaps(const Finding& finding);

bool concerns(const Finding& finding, std::string_view gpu_id);

// "GPU 3", "GPUs 0-2, 5"
std::string gpus_label(const std::vector<EntityPtr>& gpus);

}  // namespace gpuwhy::inline model
