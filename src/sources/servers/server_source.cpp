#include "sources/servers/server_source.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "os/environment.h"
#include "sources/servers/server_watch.h"

namespace gpuwhy::sources {
namespace {

using collect::FoundServer;
using FoundServers = std::vector<FoundServer>;

constexpr Duration kKeptWhileOffGpus = 10s;  // as while Ollama changes its model
constexpr Duration kTimeToEnd = 250ms;
constexpr int kMostThreads = 64;
constexpr size_t kMostNotes = 256;

// Looks at the samples before any GPU or process is left out of them.
class SearchedSource final : public WrappedSource {
 public:
  SearchedSource(std::unique_ptr<Source> source, const collect::LiveOptions& live, std::shared_ptr<FoundServers> found)
      : WrappedSource(std::move(source)), search_(live.clock, live.sysroot), found_(std::move(found)) {}

  Result<std::optional<Sample>> next() override {
    auto sample = WrappedSource::next();
    if (sample && *sample) *found_ = search_.servers_in(**sample);
    return sample;
  }

 private:
  collect::ServerSearch search_;
  std::shared_ptr<FoundServers> found_;
};

// Nothing unless all the GPU processes are of one job.
std::optional<FoundServer> only_job_in(const Sample& sample) {
  FoundServer job;
  for (const Observation& any : sample.observations) {
    if (!collect::is_gpu_process(*any.entity)) continue;
    if (!job.processes.empty() && job.processes.front()->job != any.entity->job) return std::nullopt;
    job.processes.push_back(any.entity);
  }
  job.gpus = collect::gpus_used_by(job.processes, sample);
  return job.processes.empty() ? std::nullopt : std::optional(std::move(job));
}

// As docs/using/efficiency.md has them: `compare` and baselines go by these. `tokens` is the counter that was there
// first, since a change from one to the other would look like a burst.
void add_job_throughput(Sample& sample, const Observation& server, std::optional<Metric>& tokens) {
  for (const Metric counter : {Metric::ServerTokens, Metric::ServerFinishedTokens}) {
    if (!tokens && server.value(counter)) tokens = counter;
  }
  if (!tokens || !server.value(*tokens)) return;
  Observation job{job_entity()};
  for (const Reading& reading : server.readings) {
    if (!reading.present()) continue;
    if (reading.metric == tokens) job.add(Metric::JobGeneratedTokens, reading.value, reading.time);
    if (reading.metric == Metric::ServerSteps) job.add(Metric::JobSteps, reading.value, reading.time);
    if (reading.metric == Metric::ServerRunning) job.add(Metric::JobRunningRequests, reading.value, reading.time);
  }
  sample.observations.push_back(std::move(job));
}

class ServerSource final : public WrappedSource {
 public:
  ServerSource(std::unique_ptr<Source> source, const SourceOptions& options, std::shared_ptr<const FoundServers> found,
               bool job_was_chosen)
      : WrappedSource(std::move(source)),
        options_{options.live.clock, options.live.sysroot, os::host_name(), options.live.metrics_url, options.remote},
        period_(std::max(options.live.interval, options.server_period)),
        found_(std::move(found)),
        url_is_of_the_job_(has_url() && (job_was_chosen || is_on_this_machine(options_.url, options_.host))) {}
  ServerSource(const ServerSource&) = delete;
  ServerSource& operator=(const ServerSource&) = delete;

  // A thread that is still in libcurl when the process exits would find the library taken down.
  ~ServerSource() override {
    watched_.clear();
    for (const Duration until = os::uptime() + kTimeToEnd; *threads_ > 0 && os::uptime() < until;) os::sleep_for(1ms);
  }

  Result<std::optional<Sample>> next() override {
    auto sample = WrappedSource::next();
    if (sample && *sample) follow(**sample);
    return sample;
  }

  std::vector<std::string> notes() const override {
    std::vector<std::string> notes = WrappedSource::notes();
    for (const auto& [id, server] : watched_) {
      if (!server.problem.empty() && !told_.contains(server.problem)) notes.push_back(server.problem);
    }
    return notes;
  }

 private:
  struct Watched {
    std::optional<ServerWatch> watch;
    Time seen_at;
    EntityPtr entity;
    std::string problem;  // as of the last sample
  };

  bool has_url() const { return !options_.url.empty(); }

  void follow(Sample& sample) {
    FoundServers chosen;
    std::ranges::copy_if(*found_, std::back_inserter(chosen), [&](const FoundServer& server) {
      return std::ranges::any_of(server.processes, [&](const EntityPtr& one) { return sample.find(one->id); });
    });
    if (has_url()) {
      follow_one("", chosen, sample);
    } else {
      for (const FoundServer& server : chosen) follow_one(server.front_end.id, {server}, sample);
    }
    std::erase_if(watched_, [&](const auto& entry) { return sample.time - entry.second.seen_at > kKeptWhileOffGpus; });
  }

  void follow_one(const std::string& id, const FoundServers& candidates, Sample& sample) {
    if (!watched_.contains(id) && *threads_ >= kMostThreads) return;
    Watched& server = watched_[id];
    server.seen_at = sample.time;
    if (server.watch) {
      server.watch->set_candidates(candidates);
    } else {
      server.watch.emplace(options_, period_, candidates, threads_);
    }
    const auto latest = server.watch->latest();
    if (!latest) return;
    const ServerPoll& poll = latest->poll;
    const bool is_fresh = sample.time <= latest->fresh_until;
    server.problem = problem_of(poll, is_fresh);
    if (poll.failure && poll.failure->kind == Error::Kind::Absent) tell_once(server.problem, sample);
    for (const std::string& note : poll.notes) tell_once(note, sample);
    if (!poll.server) return;
    Entity entity = placed(poll, candidates, sample);
    if (!server.entity || *server.entity != entity) server.entity = share(std::move(entity));
    // Each tick repeats the last scrape, with that scrape's time, so that no counter gives a rate twice.
    Observation observation{server.entity, Health::Ok, is_fresh ? poll.readings : std::vector<Reading>()};
    if (!is_fresh) observation.add(Metric::ServerUp, 0, sample.time);
    if (has_url()) add_job_throughput(sample, observation, job_tokens_);
    add_server(std::move(observation), sample);
  }

  // Without the URL, which may hold a password.
  std::string problem_of(const ServerPoll& poll, bool is_fresh) const {
    if (!poll.failure && is_fresh && !poll.readings.empty()) return {};
    return sprint(
        "No {}: {}",
        has_url() || !poll.server ? "throughput from --metrics-url" : "metrics from " + server_label(*poll.server),
        as_sentence(poll.failure ? poll.failure->message : "it did not answer in time"));
  }

  void tell_once(const std::string& note, Sample& sample) {
    if (told_.size() < kMostNotes && told_.insert(note).second) sample.note(note);
  }

  Entity placed(const ServerPoll& poll, const FoundServers& candidates, const Sample& sample) const {
    Entity entity = *poll.server;
    const auto found =
        std::ranges::find_if(candidates, [&](const FoundServer& one) { return one.front_end.id == poll.front_end; });
    std::optional<FoundServer> place = found != candidates.end() ? std::optional(*found) : std::nullopt;
    // A server that the search does not know, such as a script that builds its own engine.
    if (candidates.empty() && url_is_of_the_job_) place = only_job_in(sample);
    if (!place) return entity;
    const Entity& first = *place->processes.front();
    entity.gpus = place->gpus;
    entity.process = first.id;
    if (entity.pid) return entity;
    entity.user = first.user;
    entity.job = first.job;
    entity.belongs_to = first.belongs_to;
    return entity;
  }

  // Only one listens at an address. Another that was given the same is about to fail, or is a further MPI rank of it.
  static void add_server(Observation server, Sample& sample) {
    const auto same = std::ranges::find_if(sample.observations,
                                           [&](const Observation& any) { return any.entity->id == server.entity->id; });
    if (same == sample.observations.end()) {
      sample.observations.push_back(std::move(server));
      return;
    }
    if (server.value(Metric::ServerUp) > same->value(Metric::ServerUp)) std::swap(server, *same);
    if (server.entity->job != same->entity->job) return;
    Entity both = *same->entity;
    both.gpus.clear();
    std::ranges::set_union(same->entity->gpus, server.entity->gpus, std::back_inserter(both.gpus));
    same->entity = share(std::move(both));
  }

  PollOptions options_;
  Duration period_;
  std::shared_ptr<const FoundServers> found_;
  bool url_is_of_the_job_;
  std::shared_ptr<std::atomic<int>> threads_ = std::make_shared<std::atomic<int>>(0);
  std::map<std::string, Watched> watched_;  // by the id of the front end, which is empty for the URL
  std::set<std::string> told_;
  std::optional<Metric> job_tokens_;
};

}  // namespace

Result<std::unique_ptr<Source>> with_servers(std::unique_ptr<Source> all, const Narrowing& narrow,
                                             const SourceOptions& options) {
  const bool has_url = !options.live.metrics_url.empty();
  if (!has_url && (!options.finds_servers || options.live.length == 0s)) return narrow(std::move(all));
  if (const auto client = has_url ? net::HttpClient::open() : Result<std::unique_ptr<net::HttpClient>>(); !client)
    return fail(client.error());
  const auto found = std::make_shared<FoundServers>();
  auto chosen = narrow(std::make_unique<SearchedSource>(std::move(all), options.live, found));
  return std::make_unique<ServerSource>(std::move(chosen), options, found,
                                        chooses_owners(options.selection) || !options.selection.gpus.empty());
}

Result<std::unique_ptr<Source>> with_server_at_url(std::unique_ptr<Source> source, const SourceOptions& options) {
  if (options.live.metrics_url.empty()) return source;
  if (const auto client = net::HttpClient::open(); !client) return fail(client.error());
  return std::make_unique<ServerSource>(std::move(source), options, std::make_shared<FoundServers>(), true);
}

}  // namespace gpuwhy::sources
