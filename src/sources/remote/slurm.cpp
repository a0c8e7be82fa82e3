#include "sources/remote/slurm.h"

#include <algorithm>

#include "base/text.h"
#include "collect/job/step_throughput.h"
#include "os/clock.h"
#include "os/command.h"
#include "os/environment.h"
#include "os/process.h"
#include "os/signals.h"
#include "sources/remote/ssh.h"

namespace gpuwhy::sources {
namespace {

constexpr Duration kTimeForSlurm = 30s;
constexpr Duration kTimeToConclude = 15s;

// Inside a job, these would shape our step as they do the job's.
std::vector<std::string> without_the_jobs_settings() {
  std::vector<std::string> words{"env"};
  const std::string environment = os::environment_block();
  for (const std::string_view entry : split(environment, '\0')) {
    const std::string_view name = entry.substr(0, entry.find('='));
    if ((name.starts_with("SLURM_") || name.starts_with("SRUN_")) && !name.starts_with("SLURM_CONF"))
      words.insert(words.end(), {"-u", std::string(name)});
  }
  return words;
}

// A step for each node, since one step would mix their streams and wait for its slowest.
std::vector<std::string> recorder_on(const std::string& node, const std::string& job_id, const SourceOptions& options) {
  std::vector<std::string> words = without_the_jobs_settings();
  std::ranges::move(recorder_settings(options), std::back_inserter(words));
  if (!options.node_progress_file.empty())
    words.push_back(sprint("{}={}", collect::kNodeProgressVariable, options.node_progress_file));
  // It takes no CPU, memory or GPU from the job's own steps. Our file is there too, if the file system is shared.
  words.insert(
      words.end(),
      {"srun", "--overlap", "--whole", "--mem=0", "--jobid=" + job_id, "--nodelist=" + node, "--nodes=1", "--ntasks=1",
       "--job-name=gpuwhy", "--mpi=none", "--cpu-bind=none", "--input=none", "--chdir=/", "--quiet", "/bin/sh", "-c",
       R"([ -x "$0" ] && exec "$0" "$@"; exec gpuwhy "$@")", os::own_executable().value_or("gpuwhy")});
  return words;
}

std::string_view field_of(std::string_view line, std::string_view key) {
  for (const std::string_view word : split_words(line)) {
    if (word.starts_with(key)) return word.substr(key.size());
  }
  return {};
}

Result<std::string> step_of(int parent) {
  std::string jobs(os::environment_variable("SLURM_JOB_ID"));
  if (jobs.empty()) {
    auto running =
        os::output_of({"squeue", "--noheader", "--me", "--states=RUNNING", "--sort=-S", "--format=%A"}, kTimeForSlurm);
    if (!running) return running;
    jobs = std::move(*running);
  }
  constexpr size_t kNewestJobs = 10;
  std::ranges::replace(jobs, '\n', ' ');
  auto ids = split_words(jobs);
  ids.resize(std::min(ids.size(), kNewestJobs));
  for (const std::string_view id : ids) {
    const std::string steps =
        os::output_of({"scontrol", "--oneliner", "show", "step", std::string(id)}, kTimeForSlurm).value_or("");
    for (const std::string_view line : split(steps, '\n')) {
      const std::string_view place = field_of(line, "SrunHost:Pid=");
      const auto pid = parse_integer(place.substr(place.rfind(':') + 1));
      if (pid && os::parent_process_id(static_cast<int>(*pid)) == parent) return std::string(field_of(line, "StepId="));
    }
  }
  return "";
}

// "1-02:03:04", "02:03:04" or "3:04"; nothing for "UNLIMITED".
std::optional<Duration> parse_time_left(std::string_view text) {
  const std::string fields = replaced(std::string(text), "-", ":");
  const auto parts = split(fields, ':');
  constexpr std::array<Duration, 4> kUnits{1s, 1min, 1h, 24h};
  Duration left{};
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto count = parse_integer(parts[parts.size() - 1 - i]);
    if (!count || i >= kUnits.size() || *count > 100'000) return std::nullopt;
    left += *count * kUnits[i];
  }
  return left;
}

}  // namespace

Result<std::vector<RemoteMachine>> slurm_nodes(const std::string& job, const SourceOptions& options) {
  if (job.empty() || !is_digit(job.front()) || job.find_first_not_of("0123456789_+.") != std::string::npos)
    return fail_usage("'{}' is not a Slurm job; write slurm://4711, or slurm://4711.0 for one step", job);
  if (options.selection.since || options.selection.until)
    return fail_usage("slurm:// watches a running job. For an earlier time, read a history or Prometheus with --job {}",
                      job);
  const size_t dot = std::min(job.find('.'), job.size());
  const auto listing =
      os::output_of({"squeue", "--noheader", "--jobs=" + job.substr(0, dot), "--format=%A %T %N"}, kTimeForSlurm);
  if (!listing) return fail(listing.error());
  if (std::ranges::count(*listing, '\n') > 1) return fail("{} is several jobs; name one, as in slurm://{}_0", job, job);
  const auto words = split_words(trim(*listing));
  if (words.size() < 3 || words[1] != "RUNNING")
    return fail("Slurm job {} is not running{}", job, words.size() < 2 ? "" : ": it is " + lowercase(words[1]));
  const std::string id(words[0]);
  const auto nodes = os::output_of({"scontrol", "show", "hostnames", std::string(words[2])}, kTimeForSlurm);
  if (!nodes) return fail(nodes.error());

  std::vector<RemoteMachine> machines;
  for (const std::string_view line : split(trim(*nodes), '\n')) {
    const std::string node(line);
    std::vector<std::string> command = recorder_on(node, id, options);
    std::ranges::copy(*record_arguments(options), std::back_inserter(command));
    command.insert(command.end(), {"--job", id + job.substr(dot)});
    machines.push_back({node, node, false, [node, command, copy = options](const std::atomic<bool>& stopping) mutable {
                          copy.remote.stopping = &stopping;
                          return open_recorder(node, command, copy);
                        }});
  }
  return machines;
}

Result<std::string> wait_for_step_of(int parent) {
  // Ever more rarely, since the controller serves the whole cluster.
  for (Duration pause = 500ms; !os::stop_requested(); pause = std::min<Duration>(pause * 3 / 2, 30s)) {
    os::sleep_for(pause);
    if (auto step = step_of(parent); !step || !step->empty()) return step;
  }
  return fail("srun ended before its step could be found");
}

Result<> terminate_step(const std::string& step) {
  // A stopped task takes no SIGTERM until it runs.
  return os::output_of({"scancel", "--signal=TERM", step}, kTimeForSlurm).map([&](const std::string& /*nothing*/) {
    std::ignore = os::output_of({"scancel", "--quiet", "--signal=CONT", step}, kTimeForSlurm);
  });
}

// Of a step's many tasks only the first asks. The others are given time after SIGTERM, as a batch script's are not.
TimeLimit::TimeLimit() {
  if (!os::environment_variable("SLURM_JOB_ID").empty() &&
      is_one_of(os::environment_variable("SLURM_PROCID"), {"", "0"}))
    look_at_ = os::uptime() + 5s;
}

bool TimeLimit::is_near() {
  if (!look_at_ || os::uptime() < *look_at_) return false;
  const auto told = os::output_of(
      {"squeue", "--noheader", sprint("--jobs={}", os::environment_variable("SLURM_JOB_ID")), "--format=%L"}, 3s);
  const auto left = told ? parse_time_left(trim(*told)) : std::nullopt;
  // Then again, since the limit may have been raised meanwhile.
  look_at_ = left && *left > kTimeToConclude ? std::optional(os::uptime() + *left - kTimeToConclude) : std::nullopt;
  return left && !look_at_;
}

}  // namespace gpuwhy::sources
