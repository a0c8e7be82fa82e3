#include "view/json/json.h"

#include "model/hardware/sensor.h"
#include "view/json/facts_json.h"
#include "view/json/json_parts.h"
#include "view/json/servers_json.h"
#include "view/json/stacks_json.h"
#include "view/json/trace_json.h"
#include "view/text/fleet_text.h"
#include "view/wording/gpu_state.h"
#include "view/wording/verdict.h"
#include "view/wording/wording.h"

namespace gpuwhy::view {
namespace {

Json metric_number(Metric metric, double value) {
  const bool is_whole = info(metric).name.find("_bytes") != std::string_view::npos || info(metric).decimals < 0;
  return Json::rounded(value, is_whole ? 0 : 6);
}

// Null for a process that is in no container, pod or Slurm job.
Json owner_json(const Owner& owner) {
  if (owner == Owner{}) return nullptr;
  return Json::object({{"label", Json::text_or_null(owner.label())},
                       {"container", Json::text_or_null(owner.container)},
                       {"runtime", Json::text_or_null(owner.runtime)},
                       {"pod", Json::text_or_null(owner.pod)},
                       {"pod_namespace", Json::text_or_null(owner.pod_namespace)},
                       {"pod_uid", Json::text_or_null(owner.pod_uid)},
                       {"slurm_job", Json::text_or_null(owner.slurm_job)},
                       {"slurm_step", Json::text_or_null(owner.slurm_step)}});
}

void put_occupancy(Json& gpu, const diagnose::Occupancy& occupancy) {
  const auto idle = occupancy.idle_allocations();
  const auto allocation_json = [&](const EntityPtr& allocation) {
    return Json::object({{"owner", owner_json(allocation->belongs_to)},
                         {"resource", Json::text_or_null(allocation->name)},
                         {"idle", std::ranges::find(idle, allocation) != idle.end()}});
  };
  gpu.set("allocations", Json::array(occupancy.allocations, allocation_json));
  gpu.set("not_visible_memory_bytes", Json::rounded(occupancy.hidden_bytes(), 0));
}

Json owners_json(const diagnose::Diagnosis& diagnosis) {
  return Json::array(diagnosis.owners, [&](const diagnose::OwnerPart& part) {
    Entity who = part.who ? *part.who : Entity{};
    who.belongs_to.slurm_step.clear();  // the part is the whole job's
    Json bases = Json::object();
    for (size_t i = 0; i < part.seconds_by_basis.size(); ++i) {
      if (part.seconds_by_basis[i] > 0)
        bases.set(name_of(static_cast<diagnose::SplitBasis>(i)), Json::rounded(part.seconds_by_basis[i], 3));
    }
    Json entry = Json::object({{"kind", name_of(part.kind)},
                               {"owner", owner_json(who.belongs_to)},
                               {"user", Json::text_or_null(who.user)},
                               {"pid", Json::or_null(who.pid)},
                               {"command", Json::text_or_null(who.command)},
                               {"gpus", ids_json(part.gpus)},
                               {"gpu_seconds", Json::rounded(part.seconds, 3)},
                               {"basis_seconds", std::move(bases)}});
    if (diagnosis.kilowatt_hours)
      entry.set("kilowatt_hours", Json::rounded(part.joules / diagnose::kJoulesPerKilowattHour, 9));
    if (diagnosis.cost) entry.set("cost", Json::rounded(part.cost));
    return entry;
  });
}

Json process_json(const GpuProcess& gpu_process) {
  const Entity& process = gpu_process.described();
  return Json::object({{"pid", Json::or_null(process.pid)},
                       {"user", Json::text_or_null(process.user)},
                       {"command", Json::text_or_null(process.command.empty() ? process.name : process.command)},
                       {"visible", gpu_process.process != nullptr},
                       {"owner", owner_json(process.belongs_to)},
                       {"rank", process.rank ? Json(*process.rank) : Json::omitted()},
                       {"memory_used_bytes", Json::rounded(gpu_process.memory_bytes, 0)},
                       {"utilization_ratio", Json::rounded(gpu_process.utilization)}});
}

Json missing_json(const diagnose::GpuStatus& gpu, bool with_unread) {
  Json missing = Json::object();
  for (const auto& [metric, why] : gpu.missing) missing.set(info(metric).name, name_of(why));
  if (!with_unread) return missing;
  for (const MetricInfo& metric : all_metrics()) {
    if (metric.scope == EntityKind::Gpu && !gpu.metrics.contains(metric.id) && !gpu.missing.contains(metric.id))
      missing.set(metric.name, "unread");
  }
  return missing;
}

Json device_identity(const Entity& device) {
  Json json = identity_json(device);
  if (device.instance) json.set({{"instance", *device.instance}, {"parent", device.parent}});
  return json;
}

Json gpu_status_json(const diagnose::GpuStatus& status, bool with_unread) {
  Json metrics = Json::object();
  for (const auto& [metric, value] : status.metrics) metrics.set(info(metric).name, metric_number(metric, value));
  Json details = Json::object();
  for (const auto& [name, text] : status.gpu->details) details.set(name, text);

  Json gpu = device_identity(*status.gpu);
  gpu.set({{"state", name_of(status.state)},
           {"health", name_of(status.health)},
           {"missing", missing_json(status, with_unread)},
           {"metrics", std::move(metrics)},
           {"processes", Json::array(status.processes, process_json)}});
  put_occupancy(gpu, diagnose::occupancy_of(status));
  gpu.set("details", std::move(details));
  const auto instance_json = [&](const diagnose::GpuStatus& instance) {
    return gpu_status_json(instance, with_unread);
  };
  if (!status.instances.empty()) gpu.set("instances", Json::array(status.instances, instance_json));
  return gpu;
}

Json state_shares_json(const GpuWindow& window) {
  constexpr double kSmallestShare = 0.5e-6;  // less would be written as 0
  Json shares = Json::object();
  for (size_t i = 0; i < window.states.size(); ++i) {
    const auto state = static_cast<State>(i);
    if (window.share(state) >= kSmallestShare) shares.set(name_of(state), Json::rounded(window.share(state)));
  }
  return shares;
}

Json phase_json(const diagnose::Phase& phase) {
  return Json::object({{"phase", name_of(phase.kind)},
                       {"start", Json::rounded(to_seconds(phase.window.start), 3)},
                       {"seconds", Json::rounded(phase.window.seconds, 3)},
                       {"state", name_of(phase.window.state())},
                       {"utilization_ratio", Json::rounded(phase.window.mean(Metric::Utilization))}});
}

Json gpu_json(const diagnose::GpuRun& run, diagnose::Verdict verdict, State state) {
  Json increases = Json::object();
  Json metrics = Json::object();
  for (const MetricInfo& metric : all_metrics()) {
    const Stat* stat = run.whole.metrics.find(metric.id);
    if (stat == nullptr) continue;
    if (metric.kind == MetricKind::Counter) {
      increases.set(metric.name, metric_number(metric.id, stat->sum));
    } else {
      metrics.set(metric.name, Json::object({{"mean", metric_number(metric.id, stat->mean())},
                                             {"min", metric_number(metric.id, stat->min)},
                                             {"max", metric_number(metric.id, stat->max)}}));
    }
  }
  Json gpu = device_identity(run.gpu());
  gpu.set({{"verdict", name_of(verdict)},
           {"state", name_of(state)},
           {"summary", state == run.active.state() ? describe_state(run) : describe_hung_state(state)},
           {"increases", std::move(increases)},
           {"metrics", std::move(metrics)},
           {"states", state_shares_json(run.whole)},
           {"step_period_seconds", Json::rounded(diagnose::step_period(run.active), 3)},
           {"phases", Json::array(run.phases, phase_json)},
           {"processes", Json::array(run.whole.processes, process_json)}});
  put_occupancy(gpu, diagnose::occupancy_of(run.latest));
  return gpu;
}

Json sensor_json(const Observation& observation) {
  const Entity& entity = *observation.entity;
  Json details = Json::object();
  for (const auto& [name, text] : entity.details) {
    if (name != kRoleDetail) details.set(name, text);
  }
  Json metrics = Json::object();
  for (const Reading& reading : observation.readings) {
    if (reading.present()) metrics.set(info(reading.metric).name, Json::rounded(reading.value));
  }
  return Json::object({{"id", entity.id},
                       {"host", Json::text_or_null(entity.host)},
                       {"name", entity.name},
                       {"role", name_of(role_of(entity))},
                       {"gpu", Json::text_or_null(entity.gpu)},
                       {"details", std::move(details)},
                       {"metrics", std::move(metrics)}});
}

// Left out where no BMC was read.
Json sensors_json(const SensorList& list) {
  return list.sensors.empty() ? Json::omitted() : Json::array(list.sensors, sensor_json);
}

Json finding_json(const Finding& finding) {
  const Wording words = wording_of(finding);
  return Json::object({{"id", name_of(finding.id)},
                       {"cause", Json::text_or_null(name_of(finding.cause))},
                       {"severity", name_of(finding.severity)},
                       {"confidence", name_of(finding.confidence)},
                       {"suspected", finding.suspected},
                       {"gpus", ids_json(finding.gpus)},
                       {"odd_gpus", ids_json(finding.odd_gpus)},
                       {"waiting_gpus", ids_json(finding.waiting_gpus)},
                       {"start", Json::rounded(to_seconds(finding.start), 3)},
                       {"end", Json::rounded(to_seconds(finding.end), 3)},
                       {"seconds_lost", Json::rounded(finding.seconds_lost, 3)},
                       {"summary", words.summary},
                       {"evidence", words.evidence},
                       {"advice", words.advice},
                       {"facts", facts_json(finding.facts)},
                       {"where", where_json(finding.where)},
                       {"ranks", ranks_json(finding.ranks)},
                       {"speedup_at_most", Json::rounded(finding.speedup, 3)},
                       {"cost_lost", Json::rounded(finding.cost_lost)}});
}

void put_model_efficiency(Json& object, const diagnose::ModelEfficiency& model) {
  object.set({{"mfu_ratio", Json::rounded(model.mfu)},
              {"hfu_ratio", Json::rounded(model.hfu)},
              {"mbu_ratio", Json::rounded(model.mbu)},
              {"flops_per_token", Json::rounded(model.flops_per_token, 0)},
              {"tflops_per_gpu", Json::rounded(model.tflops_per_gpu, 3)},
              {"peak_tflops", Json::rounded(model.peak_tflops, 3)}});
}

Json efficiency_json(const diagnose::Diagnosis& diagnosis) {
  const diagnose::Efficiency& known = diagnosis.efficiency;
  Json efficiency = Json::object({{"busy_ratio", Json::rounded(known.breakdown.busy)},
                                  {"sm_active_ratio", Json::rounded(known.breakdown.sm)},
                                  {"tensor_active_ratio", Json::rounded(known.breakdown.tensor)},
                                  {"estimated_flops_ratio", Json::rounded(known.breakdown.estimated_flops)}});
  if (known.throughput)
    efficiency.set(sprint("{}_per_second", known.throughput->unit()),
                   Json::rounded(known.throughput->per_second, known.throughput->per_second < 1 ? 6 : 3));
  if (known.model) put_model_efficiency(efficiency, *known.model);
  efficiency.set("kilowatt_hours", Json::rounded(diagnosis.kilowatt_hours, 9));
  return efficiency;
}

Json cost_json(const diagnose::Diagnosis& diagnosis) {
  const auto& cost = diagnosis.cost;
  if (!cost) return Json::omitted();
  return Json::object({{"currency", cost->currency},
                       {"total", Json::rounded(cost->total)},
                       {"per_hour", Json::rounded(cost->per_hour)},
                       {"lost", Json::rounded(cost->lost)},
                       {"per_million_tokens", Json::rounded(cost->per_million_tokens)}});
}

Json unchecked_json(const diagnose::Assessment& assessment) {
  return Json::array(assessment.unchecked, [](const diagnose::Unchecked& entry) {
    return Json::object({{"id", name_of(entry.id)},
                         {"needs", Json::array(needs_of(entry), [](std::string_view need) { return Json(need); })}});
  });
}

Json job_phases_json(const diagnose::Run& run) {
  const std::vector<diagnose::JobPhase> phases = run.job_phases.over(run.gpus);
  if (phases.empty()) return Json::omitted();
  return Json::array(phases, [](const diagnose::JobPhase& phase) {
    return Json::object({{"name", phase.name},
                         {"seconds", Json::rounded(phase.seconds, 3)},
                         {"utilization_ratio", Json::rounded(phase.utilization)}});
  });
}

Json finished_job_json(const diagnose::Run& run) {
  const auto status = run.job.exit_status();
  if (!status) return Json::omitted();
  return Json::object(
      {{"exit_status", Json::rounded(status)}, {"wall_seconds", Json::rounded(run.job.wall_seconds(), 3)}});
}

}  // namespace

std::string explain_json(const diagnose::Diagnosis& diagnosis, const SourceInfo& source) {
  constexpr std::array kTimeBases{"utc", "local", "relative"};
  Json origin = source_json(source);
  origin.set({{"start", Json::rounded(to_seconds(diagnosis.run.start), 3)},
              {"seconds", Json::rounded(diagnosis.run.seconds, 3)},
              {"time_base", kTimeBases[static_cast<size_t>(source.time_base)]}});
  const auto with_job = [&](const Finding& finding) {
    Json json = finding_json(finding);
    json.set("job", Json::text_or_null(owner_of(finding, diagnosis.run)));
    return json;
  };
  const auto with_verdict = [&](const diagnose::GpuRun& gpu) {
    Json json = gpu_json(gpu, diagnosis.assessment.gpus[&gpu - &diagnosis.run.gpus.front()].verdict,
                         diagnose::state_to_show(gpu, diagnosis.findings));
    json.set("python", python_json(gpu.active.profile.during_work()));
    json.set("trace", trace_json(gpu));
    return json;
  };
  const auto judged_server = [&](const diagnose::ServerFigures& server) {
    return server_json(server, name_of(diagnosis.assessment.servers[&server - diagnosis.servers.data()].verdict));
  };
  return Json::object(
             {{"schema", kJsonSchema},
              {"source", std::move(origin)},
              {"verdict", name_of(diagnosis.assessment.overall.verdict)},
              {"gpus", Json::array(diagnosis.run.gpus, with_verdict)},
              {"servers", diagnosis.servers.empty() ? Json::omitted() : Json::array(diagnosis.servers, judged_server)},
              {"findings", Json::array(diagnosis.findings, with_job)},
              {"unchecked", unchecked_json(diagnosis.assessment)},
              {"notes", diagnosis.notes},
              {"efficiency", efficiency_json(diagnosis)},
              {"cost", cost_json(diagnosis)},
              {"job", finished_job_json(diagnosis.run)},
              {"job_phases", job_phases_json(diagnosis.run)},
              {"sensors", sensors_json(sensors_of(diagnosis.run))},
              {"owners", owners_json(diagnosis)}})
      .indented();
}

std::string status_json(const std::vector<diagnose::GpuStatus>& gpus, const SourceInfo& source, bool on_one_line,
                        bool with_unread, const SensorList& sensors,
                        const std::vector<diagnose::ServerFigures>& servers) {
  const auto one_server = [](const diagnose::ServerFigures& server) { return server_json(server); };
  const auto one_gpu = [&](const diagnose::GpuStatus& status) { return gpu_status_json(status, with_unread); };
  const Json root = Json::object({{"schema", kJsonSchema},
                                  {"source", source_json(source)},
                                  {"gpus", Json::array(gpus, one_gpu)},
                                  {"servers", servers.empty() ? Json::omitted() : Json::array(servers, one_server)},
                                  {"sensors", sensors_json(sensors)}});
  return on_one_line ? root.line() : root.indented();
}

std::string current_findings_json(const Findings& findings, const diagnose::Assessment& assessment) {
  return Json::object({{"schema", kJsonSchema},
                       {"verdict", name_of(assessment.overall.verdict)},
                       {"summary", brief_verdict(assessment.overall)},
                       {"findings", Json::array(findings, finding_json)},
                       {"unchecked", unchecked_json(assessment)}})
      .indented();
}

std::string mfu_json(const diagnose::ModelEfficiency& efficiency, const diagnose::Workload& workload) {
  Json root = Json::object({{"schema", kJsonSchema}});
  put_model_efficiency(root, efficiency);
  root.set({{"parameters", Json::rounded(workload.model.parameters, 0)},
            {"all_parameters", Json::rounded(workload.model.all_parameters, 0)},
            {"lora", workload.lora},
            {"sequence_tokens", Json::rounded(workload.sequence, 0)},
            {"gpu_name", Json::text_or_null(workload.gpu_name)},
            {"gpus", workload.gpus.value_or(1)},
            {"notes", efficiency.notes}});
  return root.indented();
}

std::string compare_json(const diagnose::Comparison& comparison, const std::array<SourceInfo, 2>& sources) {
  Json changes = Json::object();
  for (const diagnose::Change& change : comparison.changes) {
    changes.set(change.name, Json::object({{"before", Json::rounded(change.before)},
                                           {"after", Json::rounded(change.after)},
                                           {"noise", Json::rounded(change.noise)},
                                           {"exceeds_noise", change.exceeds_noise()}}));
  }
  return Json::object({{"schema", kJsonSchema},
                       {"sources", Json::array(sources, source_json)},
                       {"outcome", name_of(comparison.outcome)},
                       {"decided_by", Json::text_or_null(comparison.decided_by)},
                       {"summary", comparison.summary},
                       {"speedup", Json::rounded(comparison.speedup)},
                       {"changes", std::move(changes)},
                       {"kernels", kernel_changes_json(comparison.kernels)},
                       {"findings_new", Json::array(comparison.appeared, finding_json)},
                       {"findings_gone", Json::array(comparison.gone, finding_json)},
                       {"notes", comparison.notes}})
      .indented();
}

}  // namespace gpuwhy::view
