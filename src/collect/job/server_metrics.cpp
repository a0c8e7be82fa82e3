#include "collect/job/server_metrics.h"

#include <array>

#include "base/text.h"
#include "net/url.h"

namespace gpuwhy::collect {
namespace {

constexpr Duration kPatience = 500ms;
constexpr Duration kAskEvery = 900ms;
constexpr Duration kAfterFailure = 4900ms;

constexpr auto kNames = std::to_array<std::pair<std::string_view, Metric>>({
    {"vllm:generation_tokens_total", Metric::JobGeneratedTokens},
    {"vllm:iteration_tokens_total_count", Metric::JobSteps},
    {"vllm:num_requests_running", Metric::JobRunningRequests},
    {"llamacpp:tokens_predicted_total", Metric::JobGeneratedTokens},
    {"llamacpp:n_decode_total", Metric::JobSteps},
    {"llamacpp:requests_processing", Metric::JobRunningRequests},
});

// "http://host:8000" and "http://host:8000/" mean its /metrics.
std::string with_path(std::string url) {
  if (url.ends_with('/')) url.pop_back();
  const auto parts = net::parse_url(url);
  return parts && parts->path.empty() ? url + "/metrics" : url;
}

}  // namespace

std::map<Metric, double> parse_server_metrics(std::string_view text) {
  std::map<Metric, double> totals;
  for (const std::string_view line : split(text, '\n')) {
    const std::string_view name = line.substr(0, line.find_first_of("{ \t"));
    for (const auto& [known, metric] : kNames) {
      if (name != known) continue;
      // A label's value may hold anything, but nothing after the labels holds a brace.
      const size_t labels_end = line.rfind('}');
      const auto words = split_words(line.substr(labels_end == std::string_view::npos ? name.size() : labels_end + 1));
      if (const auto value = words.empty() ? std::nullopt : parse_number(words.front())) totals[metric] += *value;
    }
  }
  return totals;
}

ServerMetrics::ServerMetrics(std::unique_ptr<net::HttpClient> client, std::string url)
    : client_(std::move(client)), url_(with_path(std::move(url))) {}

void ServerMetrics::read(Observation& job, const os::Clock& clock) {
  const Time asked_at = clock.now();
  if (asked_at < ask_at_) return;
  const auto totals = client_->get(url_, kPatience).map(parse_server_metrics);
  const bool useful = totals && totals->contains(Metric::JobGeneratedTokens);
  ask_at_ = asked_at + (useful ? kAskEvery : kAfterFailure);
  if (!useful) {
    problem_ = totals ? "it has neither vLLM's nor llama.cpp's token counts" : totals.error().message;
    return;
  }
  answered_ = true;
  for (const auto& [metric, value] : *totals) job.add(metric, value, clock.now());
}

// Without the URL, which may hold a password.
std::vector<std::string> ServerMetrics::notes() const {
  if (answered_) return {};
  return {sprint("No throughput from --metrics-url: {}", as_sentence(problem_))};
}

}  // namespace gpuwhy::collect
