#include "sources/prometheus/diagnose_jobs.h"

#include <algorithm>
#include <mutex>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/engine.h"
#include "diagnose/history/stored_server.h"
#include "diagnose/resolve/merge.h"
#include "diagnose/servers/server_finding.h"
#include "model/servers/server.h"
#include "sources/prometheus/job_samples.h"

namespace gpuwhy::sources {
namespace {

// A job's members by the id of their device. A GPU has several if it passed from one of the job's pods to the next.
using Members = std::map<std::string, std::vector<FleetJob::Member>>;

int step_ending(const Steps& steps, Time time) {
  return std::clamp(static_cast<int>((time - steps.start - 1ms) / steps.length), 0, steps.count - 1);
}

void store_states(const Window& window, const Steps& steps, const Members& members) {
  for (const GpuWindow& gpu : window.gpus) {
    for (const auto& [device, assignment] : members.at(gpu.gpu->id)) {
      const auto stats = assignment->steps.find(step_ending(steps, gpu.end));
      if (stats == assignment->steps.end()) continue;
      stats->second.states[static_cast<size_t>(gpu.state())] += gpu.seconds;
      stats->second.work_pattern.merge(gpu.work_pattern);
    }
  }
}

void add_reports(const FleetJob::Member& member, const Steps& steps, diagnose::Engine& engine) {
  const FleetDevice& device = *member.device;
  for (const auto& [kind, counts] : device.reported) {
    const auto& [id, cause, severity] = kind;
    for (const auto& [step, stats] : member.assignment->steps) {
      const auto count = counts.find(step);
      // What is left of a step after its owner has no readings, and the finding is the owner's.
      if (count == counts.end() || (stats.values.empty() && stats.seconds < stats.covered)) continue;
      engine.add(diagnose::FindingReport{
          .gpu = device.entity->id,
          .id = id,
          .cause = cause,
          .severity = severity,
          .start = steps.start_of(step),
          .end = steps.end_of(step),
          .seconds = stats.seconds * std::min(1.0, count->second / device.scrapes_in_a_step),
          .utilization = device.dialect->value(stats.values, Signal::Role::Rate, Metric::Utilization)});
    }
  }
}

Result<diagnose::Diagnosis> diagnose_job(MetricsServer& server, Fleet& fleet, const FleetJob& job,
                                         const Members& members) {
  diagnose::Engine engine(TimeBase::Utc);
  engine.watch([&](const Window& window) { store_states(window, fleet.steps, members); });
  for (const FleetJob::Member& member : job.members) add_reports(member, fleet.steps, engine);
  return replay_job(server, fleet, job, [&](const Sample& sample) { engine.add(sample); }).map([&] {
    return engine.finish();
  });
}

double owned_seconds(const Assignment& assignment) {
  double seconds = 0;
  for (const auto& [step, stats] : assignment.steps) seconds += stats.seconds;
  return seconds;
}

std::optional<double> owned_joules(const FleetDevice& device, const Assignment& assignment) {
  std::optional<double> joules;
  for (const auto& [step, stats] : assignment.steps) {
    Observation board{device.board ? device.board : device.entity};
    device.dialect->add_readings(board, stats.values, {}, from_seconds(stats.covered), device.board != nullptr);
    if (const auto watts = board.value(Metric::Power)) joules = joules.value_or(0) + *watts * stats.seconds;
  }
  return joules;
}

// Into a step in which the GPU has readings.
void store_finding(KeptFinding finding, const FleetJob::Member& member, const Steps& steps) {
  const auto& owned = member.assignment->steps;
  const auto at = owned.lower_bound(step_ending(steps, finding.start + 1s));
  member.device->findings[at == owned.end() ? owned.rbegin()->first : at->first].push_back(std::move(finding));
}

void store_usage(const std::vector<diagnose::CauseShare>& causes, const FleetJob::Member& member) {
  using diagnose::PartKind;
  const Assignment& assignment = *member.assignment;
  const double seconds = owned_seconds(assignment);
  const auto joules = owned_joules(*member.device, assignment);
  for (const diagnose::CauseShare& part : causes) {
    const bool is_free = !assignment.allocation && part.cause == name_of(State::Idle);
    const PartKind party = assignment.allocation ? PartKind::Owner : is_free ? PartKind::Nobody : PartKind::Unknown;
    member.device->usage[assignment.steps.rbegin()->first].push_back(
        {std::string(name_of(party)), assignment.allocation, is_free ? std::string(diagnose::kFree) : part.cause,
         seconds * part.of_time, joules ? std::optional(*joules * part.of_energy) : std::nullopt});
  }
}

void store(const diagnose::Diagnosis& diagnosis, const JobKey& job, const Members& members, const Steps& steps) {
  std::map<std::string, double> seconds;
  for (const auto& [id, on_device] : members) {
    for (const FleetJob::Member& member : on_device) seconds[id] += owned_seconds(*member.assignment);
  }
  for (auto& [id, part] : diagnose::split_by_gpu(diagnosis, job, seconds)) {
    std::erase_if(part.findings, [](const KeptFinding& finding) { return finding.facts.has(Fact::Server); });
    for (KeptFinding& finding : part.findings) store_finding(std::move(finding), members.at(id).front(), steps);
    for (const FleetJob::Member& member : members.at(id)) store_usage(part.causes, member);
  }
}

// Into a step in which the server has readings.
void store_findings_of_servers(const diagnose::Diagnosis& diagnosis, const FleetJob& job, const Steps& steps) {
  for (FleetServer* server : job.servers) {
    for (const Finding& finding : diagnose::findings_to_store(diagnosis, server->entity->id)) {
      const auto at = server->steps.lower_bound(step_ending(steps, finding.start + 1s));
      server->findings[at == server->steps.end() ? server->steps.rbegin()->first : at->first].push_back(
          diagnose::keep(finding, finding.start, finding.end, 1));
    }
  }
}

void add_stalling_servers(const diagnose::Diagnosis& diagnosis, std::set<std::string>& labels) {
  for (const Findings* list : {&diagnosis.ungrouped, &diagnosis.withheld}) {
    for (const Finding& finding : *list) {
      const auto server = diagnosis.run.servers.find(finding.facts.text(Fact::ServerId));
      if (finding.id == FindingId::Hang && finding.suspected && server != diagnosis.run.servers.end() &&
          diagnose::findings_to_store(diagnosis, server->first).empty())
        labels.insert(server_label(server->second.server()));
    }
  }
}

bool may_have_begun_to_hang(const diagnose::Diagnosis& diagnosis, const Steps& steps) {
  return std::ranges::any_of(diagnosis.withheld, [&](const Finding& finding) {
    return finding.id == FindingId::Hang && !diagnose::is_about_a_server(finding) &&
           finding.end >= steps.end_of(steps.count - 1) - 1min;
  });
}

}  // namespace

Result<> diagnose_jobs(MetricsServer& server, const Reporter& report, Fleet& fleet) {
  const std::vector<FleetJob> jobs = jobs_of(fleet);
  std::set<std::string> spinning;
  std::set<std::string> stalling;
  std::mutex mutex;  // jobs have steps of their own, but share their devices
  auto done = server.for_each(jobs.size(), [&](MetricsServer& own, size_t turn) {
    if (&own == &server) report("suspects", static_cast<double>(turn) / static_cast<double>(jobs.size()));
    const FleetJob& job = jobs[turn];
    Members members;
    for (const FleetJob::Member& member : job.members) members[member.device->entity->id].push_back(member);
    return diagnose_job(own, fleet, job, members).map([&](const diagnose::Diagnosis& diagnosis) {
      const std::scoped_lock lock(mutex);
      store(diagnosis, job.key(), members, fleet.steps);
      store_findings_of_servers(diagnosis, job, fleet.steps);
      add_stalling_servers(diagnosis, stalling);
      if (may_have_begun_to_hang(diagnosis, fleet.steps))
        spinning.insert(job.key().empty() ? job.members.front().device->entity->host : job.key().text());
    });
  });
  if (!done) return done;
  // The same on every run, whichever job was diagnosed first.
  for (auto& [id, device] : fleet.devices) {
    for (auto& [step, findings] : device.findings) std::ranges::stable_sort(findings, {}, &KeptFinding::job);
  }
  if (!spinning.empty()) {
    fleet.notes.push_back(
        sprint("In the last few minutes {} looked busy but did no work. That may be a checkpoint, or the start of a "
               "hang: ask again in ten minutes.",
               shortened(listed({spinning.begin(), spinning.end()}), 300)));
  }
  if (!stalling.empty()) {
    fleet.notes.push_back(
        sprint("In the last scrapes {} had requests and made no progress. That may be one long step, or the start of "
               "a hang: ask again in ten minutes.",
               shortened(listed({stalling.begin(), stalling.end()}), 300)));
  }
  return {};
}

}  // namespace gpuwhy::sources
