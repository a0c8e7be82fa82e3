#include "diagnose/analyzer.h"

#include "diagnose/resolve/scrape_limits.h"

namespace gpuwhy::diagnose {

void Analyzer::add(const Sample& sample) {
  const bool is_first = !std::exchange(started_, true);
  if (is_first) totals_.start = totals_.time_base == TimeBase::Relative ? sample.time - sample.span : sample.time;
  totals_.span_seconds += to_seconds(is_first ? sample.span : sample.time - totals_.end);
  totals_.end = sample.time;
  totals_.seconds += to_seconds(sample.span);
  if (is_summary(sample)) {
    has_summaries_ = true;
    summarized_seconds_ += to_seconds(sample.span);
  }
  totals_.events.add(sample);
  totals_.job_phases.add(sample);
  size_t position = 0;
  for (const Observation& observation : sample.observations) {
    if (is_device(*observation.entity))
      add_device(observation, sample, in_sample_.find(gpus_, position++, observation.entity));
    if (observation.entity->kind == EntityKind::Job) totals_.job.add(observation, sample);
    if (observation.entity->kind == EntityKind::Server) add_server(observation, sample);
  }
}

void Analyzer::add_device(const Observation& device, const Sample& sample, Gpu& gpu) {
  const auto kind = device.summary ? device.summary->kind : Summary::Kind::Scrapes;
  if (kind == Summary::Kind::Diagnosed) {
    totals_.diagnosed_by_job = true;
    gpu.detectors.clear();
    std::ranges::copy(device.summary->findings, std::back_inserter(job_findings_[device.entity->id]));
  } else if (kind == Summary::Kind::Stretch) {
    if (!gpu.in_detail) gpu.in_detail = std::make_unique<GpuRunBuilder>(gpu.run);
    for (const KeptFinding& finding : device.summary->findings) gpu.kept.add(finding, to_seconds(sample.span));
  }
  if (goal_ == Goal::Findings) return;
  if (gpu.in_detail && kind == Summary::Kind::Scrapes) gpu.in_detail->trace(device, sample);
  gpu.run.trace(device, sample);
}

void Analyzer::add_server(const Observation& server, const Sample& sample) {
  const std::string& id = server.entity->id;
  ServerRun& run = totals_.servers[id];
  if (server.summary && server.summary->kind != Summary::Kind::Scrapes) stored_servers_.try_emplace(id, run);
  if (const auto stored = stored_servers_.find(id); stored != stored_servers_.end()) stored->second.add(server, sample);
  run.add(server);
}

void Analyzer::add(const Window& window) {
  for (const GpuWindow& sensor : window.sensors) totals_.sensors[sensor.gpu->id].merge(sensor);
  for (const GpuWindow& server : window.servers) {
    totals_.servers[server.gpu->id].add(server);
    if (const auto stored = stored_servers_.find(server.gpu->id); stored != stored_servers_.end())
      stored->second.add(server);
  }
  size_t position = 0;
  for (const GpuWindow& gpu_window : window.gpus) {
    Gpu& gpu = in_window_.find(gpus_, position++, gpu_window.gpu);
    gpu.has_windows = true;
    gpu.run.add(gpu_window);
    if (goal_ == Goal::Diagnosis) gpu.run.add_owners(gpu_window);
    gpu.has_detail = gpu.has_detail || !gpu_window.summarized;
    if (gpu.in_detail && !gpu_window.summarized) gpu.in_detail->add(gpu_window);
    for (const auto& detector : gpu.detectors) {
      if (!gpu_window.summarized || detector->reads_summaries()) detector->observe(gpu_window, window);
    }
  }
  for (const auto& detector : job_detectors_) detector->observe_ranks(window);
  for (const JobWindow& job : jobs_.of(window)) {
    for (const auto& detector : job_detectors_) detector->observe(job, window);
  }
}

Run Analyzer::build_run(bool only_detail) const {
  Run run = totals_;
  std::erase_if(run.servers, [](const auto& entry) { return entry.second.whole.empty(); });
  if (only_detail) run.seconds -= summarized_seconds_;
  std::vector<GpuRun> gpus;
  gpus.reserve(gpus_.size());
  for (const auto& [id, gpu] : gpus_) {
    if (only_detail ? gpu.has_detail : gpu.has_windows)
      gpus.push_back((only_detail && gpu.in_detail ? *gpu.in_detail : gpu.run).build());
  }
  run.gpus = GpuRuns(std::move(gpus));
  return run;
}

Findings Analyzer::detect(const Run& run) const {
  const Run only_detail = has_summaries_ ? build_run(true) : Run();
  const Run& detail = has_summaries_ ? only_detail : run;
  Findings of_jobs;
  for (const auto& detector : job_detectors_) detector->report(detail, of_jobs);
  Findings findings;
  for (const auto& [id, server] : run.servers) {
    if (const auto stored = stored_servers_.find(id); stored != stored_servers_.end()) {
      stored->second.report(server, run, findings);
    } else {
      for (const auto report : all_detectors().of_each_server) report(server, detail, of_jobs);
    }
  }
  std::map<std::string, Findings> parts_by_gpu;
  for (Finding& part : of_jobs)
    (part.gpus.empty() ? findings : parts_by_gpu[part.gpus.front()->id]).push_back(std::move(part));
  for (const GpuRun& gpu_run : run.gpus) {
    const Gpu& gpu = gpus_.at(gpu_run.gpu().id);
    const GpuRun* in_detail = has_summaries_ ? detail.find(gpu_run.gpu().id) : &gpu_run;
    FindingTally tally = gpu.kept;
    const auto add_from_detail = [&](Findings found) {
      for (Finding& finding : found) {
        finding.needs_detail = true;
        if (gpu.in_detail && !finding.suspected) {
          tally.add(keep(finding, finding.start, finding.end, 1), in_detail->active_seconds());
        } else {
          findings.push_back(std::move(finding));
        }
      }
    };
    if (auto parts = parts_by_gpu.extract(gpu_run.gpu().id)) add_from_detail(std::move(parts.mapped()));
    for (const auto& detector : gpu.detectors) {
      if (detector->reads_summaries()) {
        detector->report(gpu_run, run, findings);
      } else if (in_detail != nullptr) {
        Findings found;
        detector->report(*in_detail, detail, found);
        add_from_detail(std::move(found));
      }
    }
    tally.report(gpu_run, run, findings);
  }
  Findings of_the_run;
  for (const auto report : all_detectors().of_the_run) report(run, of_the_run);
  std::ranges::move(of_the_run, std::back_inserter(findings));
  return findings;
}

Findings Analyzer::all_findings_of(const Run& run, Findings& withheld) const {
  Findings findings = detect(run);
  withheld = withhold_what_scrapes_cannot_show(findings, run);
  reported_.report(run, findings);
  return merge(job_findings_, std::move(findings), run);
}

Analyzer::Found Analyzer::findings() const {
  Run run = build_run(false);
  Findings withheld;
  Findings findings = resolve(all_findings_of(run, withheld), run);
  return {std::move(findings), std::move(run)};
}

Diagnosis Analyzer::diagnosis(const Assumptions& assumptions) const {
  Run run = build_run(false);
  Findings withheld;
  Findings findings = all_findings_of(run, withheld);
  return summarize(std::move(run), std::move(findings), std::move(withheld), assumptions);
}

Analyzer Analyzer::successor() const {
  Analyzer next(totals_.time_base, goal_);
  next.totals_.events = totals_.events;
  return next;
}

void Analyzer::forget(const std::string& gpu_id) {
  gpus_[gpu_id] = {};
  job_findings_.erase(gpu_id);
  for (const auto& detector : job_detectors_) detector->forget(gpu_id);
}

}  // namespace gpuwhy::diagnose
