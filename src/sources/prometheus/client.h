#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "ingest/prometheus/prometheus_reply.h"
#include "net/remote.h"

namespace gpuwhy::sources {

// The time that is asked about, cut into equal steps.
struct Steps {
  Time start;
  Duration length{};
  int count = 0;

  Time start_of(int step) const { return start + step * length; }
  Time end_of(int step) const { return start_of(step + 1); }
};

// Part of a question: some GPUs, by the value of their id label, over some steps.
struct Slice {
  std::span<const std::string> gpus;
  int first = 0;
  int end = 0;
};

// Asks Prometheus, VictoriaMetrics or Mimir.
class PrometheusClient {
 public:
  using Sink = ingest::ReplyReader::Sink;
  using Expression = std::function<std::string(std::span<const std::string> gpus)>;

  explicit PrometheusClient(net::Remote remote) : remote_(std::move(remote)) {}

  const std::string& name() const { return remote_.name(); }

  // Calls `work` for each number below `count`, two at a time, so that the server works while we read its last answer.
  // `work` is given the client that it must use.
  Result<> in_pairs(size_t count, const std::function<Result<>(PrometheusClient&, size_t)>& work);

  // Whether the server has the API at all.
  bool answers();

  Result<std::vector<std::string>> metric_names(Time from, Time to);
  Result<> series(const std::string& selector, Time from, Time to, const Sink& sink);

  // These two ask again in halves when the server finds a slice too large, so `sink` may get a point twice. What
  // cannot be had at all goes into the notes. They fail only if the server is gone, or the user asks to stop.

  // The value of an expression at the end of each step.
  Result<> aggregate(const Expression& expression, const Steps& steps, Slice slice, const Sink& sink);

  // The samples as they were stored. A range query would repeat old values, which looks like a hang.
  Result<> raw(const Expression& selector, const Steps& steps, Slice slice, const Sink& sink);

  std::vector<std::string> notes() const;

 private:
  using Parameters = std::vector<std::pair<std::string, std::string>>;

  // The envelope's error is the server's refusal.
  Result<ingest::ReplyEnvelope> ask(const std::string& path, const Parameters& parameters, const Sink& sink);
  Result<> in_parts(Slice slice, const std::function<Result<ingest::ReplyEnvelope>(Slice)>& ask_about);

  net::Remote remote_;
  std::set<std::string> warnings_;
  int refusals_ = 0;
  std::string first_refusal_;
};

// "[599999ms]": one short of `length`, since older servers count a sample on either edge.
std::string range_of(Duration length);

}  // namespace gpuwhy::sources
