#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/detect/detectors.h"
#include "diagnose/faults/incident.h"
#include "diagnose/faults/memory_errors.h"
#include "diagnose/notes.h"

namespace gpuwhy::diagnose {
namespace {

std::string_view title_of(Cause cause) {
  constexpr std::array kTitles{"Application fault", "Timeout",        "Memory fault",   "Hardware fault",
                               "Link fault",        "Firmware fault", "Hardware fault", "GPU error"};
  return kTitles.at(static_cast<size_t>(cause) - static_cast<size_t>(Cause::ApplicationFault));
}

std::string when(const Fault& fault, const Run& run) {
  return fault.written.empty() ? run.when(fault.time) : printable(fault.written);
}

std::string processes_phrase(const std::vector<NamedProcess>& processes) {
  std::vector<std::string> labels;
  labels.reserve(processes.size());
  for (const auto& [pid, name] : processes)
    labels.push_back(name.empty() ? sprint("pid {}", pid) : sprint("{} (pid {})", shortened(name, 30), pid));
  return listed(labels);
}

void tell_what_happened(const Incident& incident, const Run& run, std::vector<std::string>& evidence) {
  const FaultGroup& main = *incident.main;
  if (main.logged > 0) {
    evidence.push_back(sprint("At {} the log says: \"{}\"", when(main.first, run), shortened(main.first.line, 200)));
  } else {
    evidence.push_back(sprint("The driver reported it at {}. 'sudo dmesg' has the details.", when(main.first, run)));
  }
  if (main.burst_count > 1) {
    evidence.push_back(sprint("It came on {} occasions, the last at {}.", main.burst_count, when(main.latest, run)));
  }
  std::vector<std::string> others;
  for (const FaultGroup* group : incident.companions) {
    if (group->meaning.what != main.meaning.what) others.push_back(fault_phrase(*group, true));
  }
  if (!others.empty()) evidence.push_back(sprint("Along with it: {}.", join(others, "; ")));
  if (const auto processes = incident.processes(); !processes.empty()) {
    const bool may_be_guilty = incident.cause() == Cause::ApplicationFault || incident.cause() == Cause::Timeout;
    evidence.push_back(sprint("It names {}{}.", processes_phrase(processes),
                              may_be_guilty ? "" : ", which is no sign of a fault in the program"));
  }
  if (!stands(incident.remedy())) return;
  if (main.relapses > 0) evidence.push_back(sprint("It came back after {}.", counted(main.relapses, "restart")));
  if (main.fresh_start)
    evidence.push_back(
        sprint("After the restart at {}, the log does not have it again.", when(*main.fresh_start, run)));
}

// A GPU that needs a reset makes sound programs fail.
void doubt_if_gpu_was_unfit(const Incident& incident, const std::vector<Incident>& all, Finding& finding) {
  const FaultGroup& main = *incident.main;
  for (const Incident& other : all) {
    const FaultGroup& worse = *other.main;
    if (worse.gpu_id != main.gpu_id || main.gpu_id.empty() || !stands(other.remedy()) || worse.start() > main.start() ||
        (worse.fresh_start && worse.fresh_start->time < main.start()))
      continue;
    finding.confidence = Confidence::Low;
    finding.evidence.push_back(sprint("The program may not be to blame: before this, {}.", fault_phrase(worse)));
    return;
  }
}

// Such a fault ends its program's work, so a job that is still working a little later did not have it.
void clear_the_watched_job(const Incident& incident, const GpuRun& gpu, const Run& run, Finding& finding) {
  const FaultGroup& main = *incident.main;
  const bool is_named =
      main.names_a_watched_process || std::ranges::any_of(incident.companions, [](const FaultGroup* group) {
        return group->names_a_watched_process && !is_only_cleanup(group->first);
      });
  if (is_named || gpu.latest.tenants.empty()) return;
  const std::string others = run.events.others_on(main.gpu_id, main.start());
  const bool names_another = !incident.processes().empty();
  if (!names_another && others.empty()) return;
  if (!names_another)
    finding.evidence.push_back(sprint("It does not say whose it is, and the GPU also ran {}.", others));
  const bool worked_on = gpu.latest.rhythm.worked && gpu.latest.start >= main.end();
  // In a container the log's PIDs may not be the ones that we see, but the names are.
  const bool has_namesake = std::ranges::any_of(gpu.latest.tenants, [&](const Tenant& tenant) {
    return std::ranges::count(incident.processes(), tenant.described().name, &NamedProcess::name) > 0;
  });
  const bool ends_all_work = std::ranges::any_of(
      incident.companions, [](const FaultGroup* group) { return group->first.kind == FaultKind::Reset; });
  if (names_another && (worked_on || !has_namesake)) {
    finding.evidence.emplace_back("That is not one of the processes that were watched.");
    if (!ends_all_work) finding.severity = Severity::Info;
    finding.summary = replaced(finding.summary, sprint("{}:", title_of(incident.cause())), "Another program's fault:");
  } else {
    finding.confidence = Confidence::Low;
  }
}

Finding finding_for(const Incident& incident, const std::vector<Incident>& all, const Run& run) {
  const FaultGroup& main = *incident.main;
  const GpuRun* gpu = run.find(main.gpu_id);
  const Cause cause = incident.cause();
  const Remedy remedy = incident.remedy();
  const bool is_programs = cause == Cause::ApplicationFault || cause == Cause::Timeout;
  Finding finding{.id = FindingId::GpuFault,
                  .cause = cause,
                  .severity = stands(remedy)           ? Severity::Critical
                              : remedy == Remedy::None ? Severity::Info
                                                       : Severity::Warning,
                  .confidence = is_programs || cause == Cause::UnknownFault ? Confidence::Medium : Confidence::High,
                  .start = main.start(),
                  .end = main.end(),
                  .advice = advice_for(incident, gpu != nullptr ? &gpu->gpu() : nullptr)};
  const std::string_view title = remedy == Remedy::None ? "Harmless for now" : title_of(cause);
  finding.summary = main.before_start ? sprint("Earlier {}: {}.", lowercase(title), fault_phrase(main, true))
                                      : sprint("{}: {}.", title, fault_phrase(main, true));
  tell_what_happened(incident, run, finding.evidence);
  if (gpu != nullptr) {
    finding.gpus = {gpu->whole.gpu};
    if (!gpu->gpu().index && !gpu->gpu().uuid.empty())
      finding.evidence.push_back(sprint("The GPU's UUID is {}.", printable(gpu->gpu().uuid)));
  } else if (!main.first.host.empty()) {
    finding.evidence.push_back(sprint("The machine is {}.", printable(main.first.host)));
  } else if (main.first.kind != FaultKind::Sxid && !main.first.address.empty() && !run.gpus.empty() &&
             !is_only_faults(run)) {
    finding.severity = std::min(finding.severity, Severity::Warning);
    finding.evidence.push_back(sprint("The GPU at {} is not one that the driver lists here.", main.first.address));
  }
  if (main.before_start) {
    finding.evidence.emplace_back(
        "That was before these readings began, so it is not this job's doing. The log cannot show whether there has "
        "been a reset since.");
    if (gpu == nullptr || gpu->latest.health == Health::Ok) {
      finding.severity = std::min(finding.severity, Severity::Warning);
      finding.confidence = Confidence::Medium;
    }
  }
  if (is_programs) doubt_if_gpu_was_unfit(incident, all, finding);
  if (is_programs && gpu != nullptr) clear_the_watched_job(incident, *gpu, run, finding);
  // Findings of one job are told as one. Each broken GPU needs its own evidence, as does each GPU of a saved log.
  if (gpu != nullptr && (finding.severity == Severity::Critical || is_only_faults(run)))
    finding.job = JobKey::parse(main.gpu_id);
  return finding;
}

}  // namespace

void report_gpu_faults(const Run& run, Findings& findings) {
  const std::vector<Incident> incidents = incidents_in(run.events.faults());
  Findings faults;
  for (const Incident& incident : incidents) faults.push_back(finding_for(incident, incidents, run));
  for (const GpuRun& gpu : run.gpus) report_memory_errors(gpu, run, faults);
  findings.insert(findings.begin(), faults.begin(), faults.end());
}

}  // namespace gpuwhy::diagnose
