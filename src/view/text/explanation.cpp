#include "view/text/explanation.h"

#include <set>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "diagnose/account/owners.h"
#include "diagnose/detect/job/dumped_hang.h"
#include "diagnose/faults/incident.h"
#include "diagnose/kernels/traced.h"
#include "diagnose/notes.h"
#include "diagnose/verdict.h"
#include "model/jobs/job_window.h"
#include "view/text/busy_text.h"
#include "view/text/fleet_text.h"
#include "view/text/time_text.h"
#include "view/text/where_text.h"
#include "view/wording/gpu_state.h"
#include "view/wording/servers.h"
#include "view/wording/traced.h"
#include "view/wording/verdict.h"
#include "view/wording/wording.h"

namespace gpuwhy::view {
namespace {

// gpustat shows only a process's user, unless it is asked for more.
bool is_named(const Entity& process) { return process.pid || !process.name.empty(); }

constexpr const char* kInconclusive = "Inconclusive. ";

// The container, pod or Slurm job of a GPU's main process, or else the pod that was given it.
std::string main_owner(const GpuWindow& window) {
  if (window.processes.empty() && !window.job().empty()) return shortened(window.job().text(), 80);
  const std::string label = window.processes.empty() ? "" : window.processes.front().described().belongs_to.label();
  return shortened(label.empty() && window.job().empty() ? diagnose::owners_label(window.allocations) : label, 80);
}

// A recording of one has only its events to tell by.
bool is_only_a_job_log(const diagnose::Run& run, const SourceInfo& source) {
  return source.kind == SourceKind::JobLog ||
         (run.gpus.empty() && !run.job.exit_status() && !run.events.failures().empty());
}

Statement no_failure_in_the_log() {
  return {.headline = {kInconclusive + std::string("This log shows no failure."), Tone::Strong},
          .why = "A job's output does not show how well it used its GPUs. Its errors may also be in another file.",
          .advice = {"If the job failed, pass all of its files, as in: gpuwhy explain job.out job.err",
                     "To see why it is slow: gpuwhy run -- COMMAND"}};
}

std::vector<std::string> heading_of_servers(const diagnose::Run& run, const SourceInfo& source) {
  const diagnose::ServerRun& first = run.servers.begin()->second;
  std::vector<std::string> parts{run.servers.size() == 1 ? server_label(first.server())
                                                         : sprint("{} model servers", run.servers.size())};
  if (source.simulated) parts.insert(parts.begin(), "SIMULATED");
  const std::string_view model = setting_of(first.server(), ServerSetting::Model);
  if (run.servers.size() == 1 && !model.empty() && !setting_of(first.server(), ServerSetting::Address).empty())
    parts.push_back(shortened(std::string(model), 50));
  parts.push_back(run.seconds == 0 ? "one scrape" : time_phrase(run));
  return parts;
}

// Where others had a GPU to themselves before `latest` did, the one with the most time and how many more there were.
std::string successive_owners(const std::vector<diagnose::OwnerPart>& parts, const Entity& latest) {
  const auto is_a_process = [](const diagnose::OwnerPart& part) {
    return part.who && part.who->kind == EntityKind::Process;
  };
  const auto had_a_turn = [&](const diagnose::OwnerPart& part) {
    return is_a_process(part) && part.seconds_by_basis[static_cast<size_t>(diagnose::SplitBasis::Sole)] > 0 &&
           diagnose::owner_key(*part.who) != diagnose::owner_key(latest);
  };
  const auto count = std::ranges::count_if(parts, is_a_process);
  if (count < 2 || std::ranges::none_of(parts, had_a_turn)) return "";
  return sprint("{} and {}", process_label(*std::ranges::find_if(parts, is_a_process)->who),
                counted(static_cast<double>(count - 1), "other"));
}

std::vector<std::string> heading(const diagnose::Diagnosis& diagnosis, const SourceInfo& source) {
  const diagnose::Run& run = diagnosis.run;
  if (is_only_a_job_log(run, source))
    return {source.format.empty() ? "Job log" : "nvidia-smi's output", shortened(base_name(source.name), 60)};
  if (source.kind == SourceKind::KernelLog || diagnose::is_only_faults(run))
    return {"Kernel log", shortened(base_name(source.name), 60)};
  if (diagnose::is_only_dumps(run)) {
    return {counted(static_cast<double>(run.events.collective_dumps().size()), "flight-recorder dump"),
            shortened(base_name(source.name), 60)};
  }
  if (run.gpus.empty() && !run.servers.empty()) return heading_of_servers(run, source);
  if (run.gpus.empty() && source.kind == SourceKind::Log)
    return {"No GPU readings", shortened(base_name(source.name), 60)};
  if (run.gpus.empty())
    return {run.job.exit_status() ? "None of the job's processes was seen on a GPU" : "No GPU could be read"};
  std::set<std::string> names;
  std::set<JobKey> jobs;
  const diagnose::GpuRun* with_process = nullptr;
  size_t count = 0;
  for (const diagnose::GpuRun& gpu : run.gpus) {
    if (run.find(gpu.gpu().parent) == nullptr) {
      ++count;
      names.insert(gpu.gpu().name);
    }
    if (gpu.active.processes.empty()) continue;
    jobs.insert(gpu.active.job());
    if (with_process == nullptr) with_process = &gpu;
  }
  std::vector<std::string> parts;
  if (source.simulated) parts.emplace_back("SIMULATED");
  parts.push_back(count == 1 ? gpu_label(run.gpus.front().gpu()) : sprint("{} GPUs", count));
  if (names.size() == 1 && !names.begin()->empty()) parts.back() += "  " + shortened(*names.begin(), 50);
  if (const size_t machines = machine_count(run); machines > 1) parts.push_back(sprint("{} machines", machines));
  std::string in_turn;
  if (with_process != nullptr && jobs.size() == 1 && is_named(with_process->active.processes.front().described())) {
    const Entity& latest = with_process->active.processes.front().described();
    in_turn = successive_owners(diagnosis.owners, latest);
    parts.push_back(in_turn.empty() ? process_label(latest) : in_turn);
  }
  std::set<std::string> owners;
  for (const diagnose::GpuRun& gpu : run.gpus) {
    if (!gpu.active.processes.empty() || !gpu.active.allocations.empty()) owners.insert(main_owner(gpu.active));
  }
  if (in_turn.empty() && owners.size() == 1 && !owners.begin()->empty()) parts.push_back(*owners.begin());
  if (diagnose::is_only_traces(run)) {
    double longest = 0;
    for (const diagnose::GpuRun& gpu : run.gpus) longest = std::max(longest, diagnose::trace_of(gpu).time.seconds());
    parts.push_back(longest > 0 ? "a trace of " + precise_duration(longest) : "a summary of kernels");
    if (run.time_base != TimeBase::Relative)
      parts.back() += " from " + run.when(run.end - from_seconds(run.span_seconds));
  } else if (run.gpus.front().is_snapshot()) {
    parts.emplace_back("snapshot");
  } else if (is_watched(source)) {
    if (run.seconds > 0) parts.push_back("watched " + length_phrase(run));
  } else {
    parts.push_back(time_phrase(run));
  }
  return parts;
}

std::string loss_sentence(const Finding& finding, const diagnose::Diagnosis& diagnosis) {
  const std::string lost = human_duration(finding.seconds_lost);
  const auto& cost = diagnosis.cost;
  if (cost && is_fleet(diagnosis.run))
    return sprint("Up to {} of GPU time, or {}, was lost to this.", lost,
                  diagnose::money(*finding.cost_lost, cost->currency));
  if (cost && cost->total > 0) {
    return sprint("Of the {} paid each hour, {} is lost to this.", diagnose::money(cost->per_hour, cost->currency),
                  diagnose::money(*finding.cost_lost / cost->total * cost->per_hour, cost->currency));
  }
  // Only then is the lost time one GPU's idle time, out of the time that the headline's share is of.
  const auto seconds = finding.facts.number(Fact::Seconds);
  if (finding.facts.has(Fact::IdleShare) && finding.gpus.size() == 1 && finding.waiting_gpus.empty() &&
      !finding.facts.has(Fact::FoundSeconds) && at_least(seconds, finding.seconds_lost))
    return sprint("This left the GPU idle for {} of {}.", lost, human_duration(*seconds));
  return sprint("Up to {} of GPU time was lost to this.", lost);
}

std::string worth(const Finding& finding, const diagnose::Diagnosis& diagnosis) {
  // A trace is a sample of the job, so its seconds say little.
  if (diagnose::is_from_a_trace(finding) && !diagnosis.cost)
    return at_least(finding.speedup, 1.05)
               ? sprint("The job could run up to {}x faster.", human_number(*finding.speedup))
               : "";
  if (finding.suspected || (finding.seconds_lost < 1 && !diagnose::is_from_a_trace(finding)) ||
      (finding.severity == Severity::Info && !finding.speedup))
    return "";
  const std::string loss = loss_sentence(finding, diagnosis);
  return at_least(finding.speedup, 1.05)
             ? sprint("The job could run up to {}x faster. {}", human_number(*finding.speedup), loss)
             : loss;
}

// Names the GPUs, and their process where the heading cannot.
std::string subject(const std::vector<EntityPtr>& gpus, const diagnose::Run& run) {
  if (run.gpus.size() < 2 || gpus.empty()) return "";
  const GpuWindow& first = run.find(gpus.front()->id)->active;
  const bool other_jobs = std::ranges::any_of(run.gpus, [&](const diagnose::GpuRun& gpu) {
    return !gpu.active.job().empty() && gpu.active.job() != first.job();
  });
  const bool names_process = other_jobs && !first.job().empty() && !first.processes.empty();
  std::string text = gpus_label(gpus);
  if (names_process && is_named(first.processes.front().described()))
    text += ", " + process_label(first.processes.front().described(), 30);
  if (const std::string owner = main_owner(first); names_process && !owner.empty()) text += " in " + owner;
  return text + ": ";
}

std::string subject(const diagnose::ServerRun& server, const std::vector<EntityPtr>& gpus, const diagnose::Run& run) {
  if (run.gpus.size() < 2 && run.servers.size() < 2) return "";
  return server_label(server.server()) + (gpus.empty() ? "" : ", " + gpus_label(gpus)) + ": ";
}

// A fault is the GPU's, or a process's that it names itself.
std::string subject(const Finding& finding, const diagnose::Run& run) {
  if (finding.facts.has(Fact::Server)) {
    const auto server = run.servers.find(finding.facts.text(Fact::ServerId));
    if (server != run.servers.end()) return subject(server->second, finding.gpus, run);
  }
  // A GPU may have had several jobs, and only the finding knows which it is about.
  if ((run.diagnosed_by_job || is_fleet(run)) && !finding.gpus.empty()) {
    // The summary of an idle allocation names whose it is.
    const bool is_named =
        finding.cause == Cause::Allocated &&
        (!finding.facts.has(Fact::Allocation) || contains(finding.facts.text(Fact::Allocation), finding.job.text()));
    const std::string owner = is_named || finding.job.empty() ? "" : owner_of(finding, run);
    const bool spans_machines = !owner.empty() && finding.gpus.front()->host != finding.gpus.back()->host;
    return sprint("{}{}{}: ", spans_machines ? sprint("{} GPUs", finding.gpus.size()) : gpus_label(finding.gpus),
                  owner.empty() ? "" : " of ", owner);
  }
  if (finding.id != FindingId::GpuFault || finding.gpus.empty()) return subject(finding.gpus, run);
  if (diagnose::is_only_faults(run)) return diagnose::place_of(*finding.gpus.front()) + ": ";
  return run.gpus.size() < 2 ? "" : gpus_label(finding.gpus) + ": ";
}

Statement statement_of(const Finding& finding, const diagnose::Diagnosis& diagnosis) {
  constexpr std::array kTones{Tone::Strong, Tone::Warning, Tone::Critical};
  Wording words = wording_of(finding);
  const std::string whose = subject(finding, diagnosis.run);
  std::string own_time = own_time_sentence(finding, words.summary + join(words.evidence, " "), diagnosis.run);
  if (!own_time.empty()) words.evidence.push_back(std::move(own_time));
  return {.headline = {whose + words.summary, kTones[static_cast<size_t>(finding.severity)]},
          .finding = &finding,
          .grade = sprint("{}, {} confidence", name_of(finding.severity), name_of(finding.confidence)),
          .why = join(words.evidence, " "),
          .where = where_rows(finding),
          .advice = std::move(words.advice),
          .worth = worth(finding, diagnosis),
          .subject = whose};
}

bool needs_a_state_line(const diagnose::GpuRun& gpu, const Findings& findings) {
  return std::ranges::none_of(findings, [&](const Finding& finding) {
    const auto from = diagnose::is_from_a_trace(finding) ? Severity::Warning : info(finding.id).replaces_state_from;
    return from && finding.severity >= *from && concerns(finding, gpu.gpu().id);
  });
}

// Close enough for one GPU's figures to stand for both.
bool read_alike(const diagnose::GpuRun& one, const diagnose::GpuRun& other) {
  constexpr double kClose = 0.06;
  const auto is_close = [&](Metric metric) {
    const auto share = ratio(one.at_work().mean(metric), other.at_work().mean(metric));
    return share ? std::abs(*share - 1) <= kClose : one.active.metrics.has(metric) == other.active.metrics.has(metric);
  };
  return describe_state(one) == describe_state(other) ||
         (one.work && other.work && one.gpu().name == other.gpu().name && is_close(Metric::Utilization) &&
          is_close(Metric::Power));
}

Statement plain_statement(const std::vector<const diagnose::GpuRun*>& members, diagnose::Judgement judgement,
                          const diagnose::Diagnosis& diagnosis) {
  const diagnose::Run& run = diagnosis.run;
  const diagnose::GpuRun& first = *members.front();
  std::vector<EntityPtr> gpus;
  gpus.reserve(members.size());
  for (const diagnose::GpuRun* member : members) gpus.push_back(member->whole.gpu);
  const std::string whose = subject(gpus, run);
  std::string state = members.size() > 1 ? said_of_several_gpus(describe_state(first)) : describe_state(first);
  const std::string busy = utilization_at_work(first);
  const auto reads_otherwise = [&](const diagnose::GpuRun* member) { return utilization_at_work(*member) != busy; };
  if (contains(state, busy) && std::ranges::any_of(members, reads_otherwise))
    state += sprint(" These figures are for {}.", gpu_label(first.gpu()));
  if (judgement.verdict == diagnose::Verdict::Healthy) {
    const bool started_slowly = std::ranges::any_of(diagnosis.findings, [&](const Finding& finding) {
      return finding.id == FindingId::SlowStart && concerns(finding, first.gpu().id);
    });
    return {
        .headline = {sprint("{}No problem found{}. {}", whose, started_slowly ? " after the slow start" : "", state),
                     Tone::Good}};
  }
  // A GPU that is split has its instances' verdict, and one with no utilization says so itself.
  const bool has_its_own =
      judgement.verdict == diagnose::Verdict::Inconclusive && run.gpus.instances_of(first.gpu().id).empty();
  const bool says_so =
      has_its_own && judgement.doubt != diagnose::Doubt::Finding && first.active.state() != State::Unknown;
  Statement statement{.headline = {whose + (says_so ? kInconclusive : "") + state, Tone::Strong}, .subject = whose};
  if (!has_its_own) return statement;
  statement.why = reason_for_doubt(judgement.doubt, first);
  if (std::string way = way_to_settle(judgement.doubt, first, run.job.exit_status().has_value()); !way.empty())
    statement.advice = {std::move(way)};
  return statement;
}

// One statement for each server that no finding speaks for. Returns the GPUs that need none of their own.
std::set<const diagnose::GpuRun*> add_server_statements(std::vector<Statement>& statements,
                                                        const diagnose::Diagnosis& diagnosis) {
  const diagnose::Run& run = diagnosis.run;
  std::set<const diagnose::GpuRun*> spoken_for;
  auto judgement = diagnosis.assessment.servers.begin();
  for (const auto& [id, server] : run.servers) {
    const diagnose::Judgement own = *judgement++;
    std::vector<EntityPtr> gpus;
    bool speaks_for_all = true;
    for (const std::string& gpu_id : server.server().gpus) {
      const diagnose::GpuRun* gpu = run.find(gpu_id);
      if (gpu == nullptr) continue;
      gpus.push_back(gpu->whole.gpu);
      const bool agrees = diagnosis.assessment.gpus[gpu - &run.gpus.front()] == own;
      if (agrees && run.server_on(*gpu) == &server) spoken_for.insert(gpu);
      speaks_for_all =
          speaks_for_all && (agrees || own.verdict != diagnose::Verdict::Healthy || run.server_on(*gpu) != &server);
    }
    const bool has_a_finding = own.verdict == diagnose::Verdict::Problem || own.doubt == diagnose::Doubt::Finding;
    if (has_a_finding || (!server.has_load() && !gpus.empty())) continue;
    const bool is_well = own.verdict == diagnose::Verdict::Healthy && speaks_for_all;
    const char* start = is_well                                          ? "No problem found. "
                        : own.verdict == diagnose::Verdict::Inconclusive ? kInconclusive
                                                                         : "";
    Wording words = describe_server(server, own);
    const std::string whose = subject(server, gpus, run);
    statements.push_back({.headline = {whose + start + words.summary, is_well ? Tone::Good : Tone::Strong},
                          .why = join(words.evidence, " "),
                          .advice = std::move(words.advice),
                          .subject = whose});
  }
  return spoken_for;
}

// One statement for each group of GPUs that no finding speaks for.
void add_plain_statements(std::vector<Statement>& statements, const diagnose::Diagnosis& diagnosis) {
  const auto judgement_of = [&](const diagnose::GpuRun& gpu) {
    return diagnosis.assessment.gpus[&gpu - &diagnosis.run.gpus.front()];
  };
  const auto spoken_for = add_server_statements(statements, diagnosis);
  std::vector<std::vector<const diagnose::GpuRun*>> groups;
  for (const diagnose::GpuRun& gpu : diagnosis.run.gpus) {
    if (spoken_for.contains(&gpu)) continue;
    if (!needs_a_state_line(gpu, diagnosis.findings) && judgement_of(gpu).verdict != diagnose::Verdict::Healthy)
      continue;
    const auto group = std::ranges::find_if(groups, [&](const auto& members) {
      const diagnose::GpuRun& first = *members.front();
      const bool same_job = !gpu.active.job().empty() && gpu.active.job() == first.active.job();
      return first.active.state() == gpu.active.state() && judgement_of(first) == judgement_of(gpu) &&
             (same_job || (known_job(gpu.active) == known_job(first.active) && read_alike(first, gpu)));
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(&gpu);
  }
  for (const auto& members : groups)
    statements.push_back(plain_statement(members, judgement_of(*members.front()), diagnosis));
}

// Where only findings speak, the first that casts the doubt says what the verdict is.
void say_inconclusive(std::vector<Statement>& statements) {
  const auto says_so = [](const Statement& one) { return contains(one.headline.text, kInconclusive); };
  const auto doubts = [](const Statement& one) {
    return one.finding != nullptr && diagnose::casts_doubt(*one.finding);
  };
  const auto first = std::ranges::find_if(statements, doubts);
  if (first != statements.end() && std::ranges::none_of(statements, says_so))
    first->headline.text.insert(0, kInconclusive);
}

std::string fleet_sentence(const diagnose::Diagnosis& diagnosis) {
  if (!diagnosis.findings.empty()) return more_findings_sentence(diagnosis.findings);
  const auto unsettled =
      std::ranges::count(diagnosis.assessment.gpus, diagnose::Verdict::Inconclusive, &diagnose::Judgement::verdict);
  if (unsettled == 0) return brief_verdict(diagnosis.assessment.overall);
  return sprint("{}No problem was found, but the readings from {} are not enough to rule one out.", kInconclusive,
                counted(static_cast<double>(unsettled), "GPU"));
}

}  // namespace

Explanation explanation_of(const diagnose::Diagnosis& diagnosis, const SourceInfo& source) {
  Explanation explanation{.heading = heading(diagnosis, source), .notes = diagnosis.notes};
  if (std::string note = is_watched(source) ? "" : first_reading_note(diagnosis.run); !note.empty())
    explanation.notes.push_back(std::move(note));
  if (std::string unchecked = unchecked_sentence(diagnosis.assessment); !unchecked.empty())
    explanation.notes.insert(explanation.notes.begin(), std::move(unchecked));
  if (diagnose::is_only_traces(diagnosis.run) && source.format == "pytorch-trace")
    explanation.notes.emplace_back(
        "To look at the timeline itself, open the trace in Perfetto: https://ui.perfetto.dev");
  if (is_fleet(diagnosis.run)) {
    explanation.ranking = loss_ranking(diagnosis);
    for (const Finding* finding : findings_to_show(diagnosis.findings))
      explanation.verdicts.push_back(statement_of(*finding, diagnosis));
    const std::string rest = fleet_sentence(diagnosis);
    if (!rest.empty()) explanation.verdicts.push_back({.headline = {rest}});
    return explanation;
  }
  // What is wrong comes before what is well, and that before what is merely of interest.
  const auto is_problem = [](const Finding& finding) { return finding.severity > Severity::Info; };
  for (const Finding& finding : diagnosis.findings) {
    if (is_problem(finding)) explanation.verdicts.push_back(statement_of(finding, diagnosis));
  }
  if (source.kind == SourceKind::JobLog && diagnosis.findings.empty())
    explanation.verdicts.push_back(no_failure_in_the_log());
  if (source.kind != SourceKind::KernelLog && !diagnose::is_only_faults(diagnosis.run)) {
    add_plain_statements(explanation.verdicts, diagnosis);
  } else if (diagnosis.findings.empty()) {
    explanation.verdicts.push_back({.headline = {"No GPU fault is in this log.", Tone::Strong}});
  }
  if (diagnose::is_only_dumps(diagnosis.run) && diagnosis.findings.empty()) {
    explanation.verdicts.push_back(
        {.headline = {kInconclusive + std::string("These dumps show no hang."), Tone::Strong},
         .why = "Dumps record only a job's collective operations, so they cannot show whether it runs well.",
         .advice = {"Run this on the job's machine while the job is running: gpuwhy explain"}});
  }
  for (const Finding& finding : diagnosis.findings) {
    if (!is_problem(finding)) explanation.verdicts.push_back(statement_of(finding, diagnosis));
  }
  if (diagnosis.assessment.overall.verdict == diagnose::Verdict::Inconclusive) say_inconclusive(explanation.verdicts);
  return explanation;
}

}  // namespace gpuwhy::view
