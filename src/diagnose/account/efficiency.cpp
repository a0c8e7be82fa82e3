#include "diagnose/account/efficiency.h"

#include <set>

#include "base/text.h"
#include "diagnose/account/server_figures.h"

namespace gpuwhy::diagnose {
namespace {

std::vector<const GpuRun*> gpus_in_use(const Run& run) {
  std::vector<const GpuRun*> gpus;
  for (const GpuRun& gpu : run.gpus) {
    if (gpu.work || !gpu.active.job().empty()) gpus.push_back(&gpu);
  }
  return gpus;
}

std::optional<double> estimated_flops(const GpuRun& gpu) {
  const GpuModel* model = find_gpu_model(gpu.gpu().name);
  const auto clock =
      ratio(ratio(gpu.at_work().mean(Metric::SmClock), 1e6), model != nullptr ? model->tensor_mhz : std::nullopt);
  const auto tensor = gpu.at_work().mean(Metric::TensorActive);
  return clock && tensor ? std::optional(*tensor * *clock) : std::nullopt;
}

std::optional<double> busy_share(const GpuRun& gpu) {
  return gpu.work ? gpu.work->utilization : gpu.active.mean(Metric::Utilization);
}

// From a share of at_work() to one of the time that busy_share() covers. The two differ by pauses, in which the SMs do
// nothing: at_work() may lack those within the work, and have those at its ends.
std::optional<double> of_work_span(std::optional<double> share, const GpuRun& gpu) {
  if (!share) return std::nullopt;
  return std::min(1.0, *share * ratio(busy_share(gpu), gpu.at_work().mean(Metric::Utilization)).value_or(1));
}

// Nothing unless every GPU has the figure: a mean over some would pass for all.
template <typename Figure>
std::optional<double> mean_over(const std::vector<const GpuRun*>& gpus, const Figure& figure) {
  double sum = 0;
  for (const GpuRun* gpu : gpus) {
    const std::optional<double> value = figure(*gpu);
    if (!value) return std::nullopt;
    sum += *value;
  }
  return ratio(sum, static_cast<double>(gpus.size()));
}

// Over the GPUs that a job was on, and the time from its first work to its last.
UtilizationBreakdown breakdown_of(const Run& run) {
  const auto gpus = gpus_in_use(run);
  const auto mean_of = [&](Metric metric) {
    return mean_over(gpus, [&](const GpuRun& gpu) { return of_work_span(gpu.at_work().mean(metric), gpu); });
  };
  return {mean_over(gpus, busy_share), mean_of(Metric::SmActive), mean_of(Metric::TensorActive),
          mean_over(gpus, [](const GpuRun& gpu) { return of_work_span(estimated_flops(gpu), gpu); })};
}

// The run's one server, if it counts tokens and no job reports its progress.
const ServerRun* server_that_speaks_for(const Run& run) {
  if (run.servers.size() != 1) return nullptr;
  const auto reported = run.job.throughput();
  const ServerRun& server = run.servers.begin()->second;
  const bool job_reports = reported && reported->metric != Metric::JobGeneratedTokens;
  return !job_reports && server.load().tokens_per_second ? &server : nullptr;
}

// As far as is known.
bool has_all_gpus_in_use(const ServerRun& server, const Run& run) {
  const std::vector<std::string>& own = server.server().gpus;
  const auto is_its_own = [&](const GpuRun* gpu) { return std::ranges::count(own, gpu->gpu().id) > 0; };
  return own.empty() || std::ranges::all_of(gpus_in_use(run), is_its_own);
}

// Where those are not known, all that are in use.
Result<std::vector<const GpuRun*>> gpus_serving(const ServerRun& server, const Run& run, const Workload& workload) {
  std::vector<const GpuRun*> gpus;
  for (const std::string& id : server.server().gpus) {
    if (const GpuRun* gpu = run.find(id)) gpus.push_back(gpu);
  }
  if (!workload.gpus && gpus.size() < server.server().gpus.size())
    return fail("some of the server's GPUs were left out; choose them all, or pass --gpus");
  return gpus.empty() ? gpus_in_use(run) : gpus;
}

// Fills in what the readings know of the hardware and the user has not said.
Result<> complete_hardware(Workload& workload, const std::vector<const GpuRun*>& gpus, bool are_one_jobs) {
  std::set<std::string> names;
  std::set<JobKey> jobs;
  for (const GpuRun* gpu : gpus) {
    names.insert(gpu->gpu().name);
    if (!gpu->active.job().empty()) jobs.insert(gpu->active.job());
  }
  if (!workload.gpus && gpus.empty()) return fail("no GPU did any work");
  if (!workload.gpus && jobs.size() > 1 && !are_one_jobs)
    return fail("several jobs use these GPUs; choose one with --pid or --gpu, or pass --gpus");
  if (workload.gpu_name.empty() && !workload.peak_tflops && names.size() > 1)
    return fail("the GPUs are of different models; choose some with --gpu");
  if (!workload.gpus) workload.gpus = static_cast<double>(gpus.size());
  if (workload.gpu_name.empty() && names.size() == 1) workload.gpu_name = *names.begin();
  return {};
}

Result<> complete_from_server(Workload& workload, const ServerRun& server, const Run& run) {
  const ServerLoad load = server.load();
  workload.decode = true;
  workload.tokens_per_second = load.tokens_per_second;
  workload.steps_per_second = steps_per_second(server.whole, load);
  if (workload.tokens_per_second == 0.0) return fail("the server made no tokens meanwhile");
  if (is_partly_on_the_cpu(server.whole)) return fail("part of the model is on the CPU");
  if (!workload.gpus && run.gpus.empty()) return fail("these readings have no GPU; pass --gpus and --gpu-name");
  return gpus_serving(server, run, workload).and_then([&](const std::vector<const GpuRun*>& gpus) {
    return complete_hardware(workload, gpus, !server.server().gpus.empty());
  });
}

Result<> complete_from_job(Workload& workload, const Run& run) {
  if (auto known = complete_hardware(workload, gpus_in_use(run), false); !known) return known;
  const StatSet<Metric>& job = run.job.metrics();
  const bool from_a_server = job.has(Metric::JobGeneratedTokens);
  workload.decode = workload.decode || from_a_server;
  if (workload.tokens_per_second) return {};
  workload.tokens_per_second = job.mean(from_a_server ? Metric::JobGeneratedTokens : Metric::JobTokens);
  if (workload.tokens_per_second == 0.0) return fail("the job made no tokens meanwhile");
  if (!from_a_server) return {};
  workload.steps_per_second = job.mean(Metric::JobSteps);
  if (!workload.batch && !workload.steps_per_second && at_least(job.mean(Metric::JobRunningRequests), 1))
    workload.batch = job.mean(Metric::JobRunningRequests);
  return {};
}

}  // namespace

void use_configured_peak(Workload& workload, const std::map<std::string, double>& peak_tflops) {
  for (const auto& [name, peak] : peak_tflops) {
    if (!workload.peak_tflops && peak > 0 && is_same_model(name, workload.gpu_name)) workload.peak_tflops = peak;
  }
}

Efficiency assess_efficiency(const Run& run, Workload workload, const std::map<std::string, double>& peak_tflops,
                             std::vector<std::string>& notes) {
  Efficiency efficiency{breakdown_of(run), run.job.throughput()};
  if (workload.tokens_per_second) efficiency.throughput = {Metric::JobTokens, *workload.tokens_per_second};
  const ServerRun* server = server_that_speaks_for(run);
  // Beside another job, a throughput that the user gives may be that job's.
  if (server != nullptr && has_all_gpus_in_use(*server, run)) workload.decode = true;
  efficiency.is_the_servers = server != nullptr && !workload.tokens_per_second;
  if (efficiency.is_the_servers) {
    efficiency.throughput = {Metric::JobGeneratedTokens, *server->load().tokens_per_second,
                             server->tokens.noise(Time::min(), Time::max(), server->scrapes)};
  }
  if (!workload.model.parameters) return efficiency;
  const auto completed =
      efficiency.is_the_servers ? complete_from_server(workload, *server, run) : complete_from_job(workload, run);
  auto model = completed.and_then([&] {
    use_configured_peak(workload, peak_tflops);
    return model_efficiency(workload);
  });
  if (!model) {
    notes.push_back("No MFU: " + as_sentence(model.error().message));
    return efficiency;
  }
  notes.insert(notes.end(), model->notes.begin(), model->notes.end());
  efficiency.model = std::move(*model);
  return efficiency;
}

}  // namespace gpuwhy::diagnose
