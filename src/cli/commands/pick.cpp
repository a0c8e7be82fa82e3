#include "machine/pick/pick.h"

#include "app/consume.h"
#include "app/job_environment.h"
#include "app/kernel_faults.h"
#include "app/snapshot.h"
#include "base/byte_size.h"
#include "cli/commands.h"
#include "cli/values.h"
#include "collect/topology/topology_reader.h"
#include "os/console.h"
#include "view/json/machine_json.h"

namespace gpuwhy::cli {
namespace {

struct Options {
  sources::SourceOptions source;
  machine::PickRequest request;
  std::optional<Duration> wait;
  std::optional<Duration> within;
  bool json = false;
};

Result<Duration> parse_wait(const std::string& text) {
  return text == "forever" ? kLongestDuration : parse_positive_duration(text);
}

void declare(CommandLine& line, Options& options) {
  machine::PickRequest& request = options.request;
  line.examples({{"gpus=$(gpuwhy pick -n 2 --min-free 20G) && CUDA_VISIBLE_DEVICES=$gpus python train.py",
                  "take two GPUs with 20 GiB free each"},
                 {"CUDA_VISIBLE_DEVICES=$(gpuwhy pick --wait) python train.py", "wait until a GPU is free"}},
                "If too few GPUs qualify, it prints nothing and exits with status 1. An empty CUDA_VISIBLE_DEVICES "
                "hides every GPU.");
  line.parsed("-n,--count", "N", parse_gpu_count, request.count, "How many GPUs (default 1)");
  line.parsed("--min-free", "SIZE", parse_size, request.needs.free_bytes,
              "Free memory that each GPU must have, such as 20G");
  line.flag("--share", request.needs.may_share, "Also take GPUs that are in use, if too few are free");
  line.parsed("--wait", "[TIME]", parse_wait, options.wait,
              "Wait until enough GPUs qualify; with TIME, give up after that long");
  line.choice<machine::Naming>(
      "--format", {{"auto", machine::Naming::Auto}, {"index", machine::Naming::Index}, {"uuid", machine::Naming::Uuid}},
      request.naming,
      "How to name the GPUs. auto (default) gives indexes if CUDA and the driver agree on them, else UUIDs");
  line.flag("--json", options.json, "Print JSON, with the reason why each other GPU does not qualify");
  line.list("--gpu", request.among, "Only among these GPUs: indexes, UUIDs or PCI addresses");
  line.parsed("--within", "TIME", parse_positive_duration, options.within,
              "Ignore GPU faults in the kernel log that are older than this, such as 1h (default: count all since the "
              "driver was loaded)");
  line.text("--sysroot", "DIR", options.source.live.sysroot,
            "Read proc/ and sys/ under DIR, such as the host's root mounted in a container");

  std::vector<std::string>& words = line.arguments();
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--wait" && (i + 1 == words.size() || words[i + 1].starts_with('-'))) words[i] += "=forever";
  }
}

Result<machine::Pick> pick_among(std::vector<diagnose::GpuStatus> all, const Options& options) {
  const std::vector<diagnose::GpuStatus> gpus = machine::of_main_vendor(std::move(all));
  if (gpus.empty()) return fail("no GPU could be read. To see why, run 'gpuwhy doctor'.");
  machine::PickRequest request = options.request;
  machine::Examination examination{.gpus = gpus};
  app::read_kernel_faults(options.source.live.sysroot, options.within, examination);
  request.standing_faults = machine::standing_faults(examination);
  return machine::pick_gpus(gpus, collect::read_topology(app::entities_of(gpus), options.source.live.sysroot),
                            app::read_job_environment(gpus.front().gpu->vendor), request);
}

bool is_worth_waiting(const Result<machine::Pick>& pick) { return pick && pick->value.empty() && !pick->hopeless; }

// The first pick that succeeds or never can, or else the last.
Result<machine::Pick> wait_for_pick(Result<machine::Pick> pick, const Options& options) {
  os::tell(machine::explain_no_pick(*pick, options.request) + "\nWaiting.");
  sources::SourceOptions watching = options.source;
  watching.live.lookback = diagnose::kStatusLookback;
  watching.live.length = options.wait;
  auto source = sources::open_source(watching);
  if (!source) return fail(source.error());
  diagnose::StatusTracker tracker;
  const auto done = app::consume(**source, {}, [&](Sample& sample) {
    tracker.add(std::move(sample));
    if (is_worth_waiting(pick)) pick = pick_among(tracker.gpus(), options);
    if (!is_worth_waiting(pick)) (*source)->wind_down();
    return Result<>();
  });
  if (!done) return fail(done.error());
  return pick;
}

}  // namespace

Result<int> pick_command(CommandLine& line) {
  Options options;
  declare(line, options);
  if (auto ended = line.parse()) return *ended;
  auto pick = app::take_snapshot(options.source).and_then([&](app::Snapshot now) {
    return pick_among(std::move(now.gpus), options);
  });
  if (options.wait && is_worth_waiting(pick)) pick = wait_for_pick(std::move(pick), options);
  if (!pick) return fail(pick.error());
  if (!pick->warning.empty()) os::tell(pick->warning);
  if (options.json || !pick->value.empty()) {
    if (auto printed = os::print(options.json ? view::pick_json(*pick) : pick->value + '\n'); !printed)
      return fail(printed.error());
  }
  if (!pick->value.empty()) return kDone;
  const char* ending = !options.wait ? "" : pick->hopeless ? "\nWaiting would not help." : "\nGave up waiting.";
  return fail("{}{}", machine::explain_no_pick(*pick, options.request), ending);
}

}  // namespace gpuwhy::cli
