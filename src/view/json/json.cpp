#include "view/json/json.h"

#include "base/safe_text.h"
#include "diagnose/verdict.h"
#include "view/json/json_parts.h"
#include "view/json/sensors_json.h"
#include "view/text/fleet_text.h"

namespace gpuwhy::view {
namespace {

using namespace json_parts;

Json metric_number(Metric metric, double value) {
  return number(value, info(metric).name.find("_bytes") != std::string_view::npos || info(metric).decimals < 0 ? 0 : 6);
}

// Null for a process that is in no container, pod or Slurm job.
Json owner_json(const Owner& owner) {
  if (owner == Owner{}) return nullptr;
  return {{"label", text_or_null(owner.label())},
          {"container", text_or_null(owner.container)},
          {"runtime", text_or_null(owner.runtime)},
          {"pod", text_or_null(owner.pod)},
          {"pod_namespace", text_or_null(owner.pod_namespace)},
          {"pod_uid", text_or_null(owner.pod_uid)},
          {"slurm_job", text_or_null(owner.slurm_job)},
          {"slurm_step", text_or_null(owner.slurm_step)}};
}

void put_occupancy(Json& gpu, const diagnose::Occupancy& occupancy) {
  const auto idle = occupancy.idle_allocations();
  gpu["allocations"] = Json::array();
  for (const EntityPtr& allocation : occupancy.allocations) {
    gpu["allocations"].push_back({{"owner", owner_json(allocation->belongs_to)},
                                  {"resource", text_or_null(allocation->name)},
                                  {"idle", std::ranges::find(idle, allocation) != idle.end()}});
  }
  put(gpu, "not_visible_memory_bytes", occupancy.hidden_bytes(), 0);
}

Json owners_json(const diagnose::Diagnosis& diagnosis) {
  Json array = Json::array();
  for (const diagnose::OwnerPart& part : diagnosis.owners) {
    Entity who = part.who ? *part.who : Entity{};
    who.belongs_to.slurm_step.clear();  // the part is the whole job's
    Json entry{{"kind", name_of(part.kind)},
               {"owner", owner_json(who.belongs_to)},
               {"user", text_or_null(who.user)},
               {"pid", or_null(who.pid)},
               {"command", text_or_null(who.command)},
               {"gpus", ids(part.gpus)},
               {"gpu_seconds", number(part.seconds, 3)},
               {"basis_seconds", Json::object()}};
    for (size_t i = 0; i < part.seconds_by_basis.size(); ++i) {
      if (part.seconds_by_basis[i] > 0)
        entry["basis_seconds"][name_of(static_cast<diagnose::SplitBasis>(i))] = number(part.seconds_by_basis[i], 3);
    }
    if (diagnosis.kilowatt_hours) put(entry, "kilowatt_hours", part.joules / diagnose::kJoulesPerKilowattHour, 9);
    if (diagnosis.cost) put(entry, "cost", part.cost);
    array.push_back(std::move(entry));
  }
  return array;
}

Json processes(const std::vector<Tenant>& tenants) {
  Json array = Json::array();
  for (const Tenant& tenant : tenants) {
    const Entity& process = tenant.described();
    Json entry{{"pid", or_null(process.pid)},
               {"user", text_or_null(process.user)},
               {"command", text_or_null(process.command.empty() ? process.name : process.command)},
               {"visible", tenant.process != nullptr},
               {"owner", owner_json(process.belongs_to)}};
    if (process.rank) entry["rank"] = *process.rank;
    if (tenant.memory_bytes) entry["memory_used_bytes"] = number(*tenant.memory_bytes, 0);
    if (tenant.utilization) entry["utilization_ratio"] = number(*tenant.utilization);
    array.push_back(std::move(entry));
  }
  return array;
}

void put_unread(Json& missing, const diagnose::GpuStatus& gpu) {
  for (const MetricInfo& metric : all_metrics()) {
    if (metric.scope == EntityKind::Gpu && !gpu.metrics.contains(metric.id) && !gpu.missing.contains(metric.id))
      missing[metric.name] = "unread";
  }
}

Json device_identity(const Entity& device) {
  Json json = identity(device);
  if (device.instance) json.update({{"instance", *device.instance}, {"parent", printable(device.parent)}});
  return json;
}

Json gpu_status_json(const diagnose::GpuStatus& status, bool with_unread) {
  Json gpu = device_identity(*status.gpu);
  gpu["state"] = name_of(status.state);
  gpu["health"] = name_of(status.health);
  gpu["metrics"] = gpu["missing"] = Json::object();
  for (const auto& [metric, value] : status.metrics) gpu["metrics"][info(metric).name] = metric_number(metric, value);
  for (const auto& [metric, why] : status.missing) gpu["missing"][info(metric).name] = name_of(why);
  gpu["processes"] = processes(status.tenants);
  put_occupancy(gpu, diagnose::occupancy_of(status));
  gpu["details"] = Json::object();
  for (const auto& [name, text] : status.gpu->details) gpu["details"][printable(name)] = printable(text);
  if (with_unread) put_unread(gpu["missing"], status);
  for (const diagnose::GpuStatus& instance : status.instances)
    gpu["instances"].push_back(gpu_status_json(instance, with_unread));
  return gpu;
}

Json gpu_json(const diagnose::GpuRun& run) {
  Json gpu = device_identity(run.gpu());
  gpu["state"] = name_of(run.active.state());
  gpu["summary"] = printable(diagnose::describe_state(run));
  gpu["states"] = gpu["metrics"] = gpu["increases"] = Json::object();
  for (size_t i = 0; i < run.whole.states.size(); ++i) {
    const auto state = static_cast<State>(i);
    if (const Json share = number(run.whole.share(state)); share > 0) gpu["states"][name_of(state)] = share;
  }
  for (const MetricInfo& metric : all_metrics()) {
    const Stat* stat = run.whole.metrics.find(metric.id);
    if (stat == nullptr) continue;
    if (metric.kind == MetricKind::Counter) {
      gpu["increases"][metric.name] = metric_number(metric.id, stat->sum);
    } else {
      gpu["metrics"][metric.name] = {{"mean", metric_number(metric.id, stat->mean())},
                                     {"min", metric_number(metric.id, stat->min)},
                                     {"max", metric_number(metric.id, stat->max)}};
    }
  }
  put(gpu, "step_period_seconds", diagnose::step_period(run.active), 3);
  gpu["phases"] = Json::array();
  for (const diagnose::Phase& phase : run.phases) {
    Json entry{{"phase", name_of(phase.kind)},
               {"start", number(to_seconds(phase.window.start), 3)},
               {"seconds", number(phase.window.seconds, 3)},
               {"state", name_of(phase.window.state())}};
    put(entry, "utilization_ratio", phase.window.mean(Metric::Utilization));
    gpu["phases"].push_back(std::move(entry));
  }
  gpu["processes"] = processes(run.whole.tenants);
  put_occupancy(gpu, diagnose::occupancy_of(run.latest));
  return gpu;
}

Json finding_json(const Finding& finding) {
  Json json{{"id", name_of(finding.id)},
            {"cause", text_or_null(std::string(name_of(finding.cause)))},
            {"severity", name_of(finding.severity)},
            {"confidence", name_of(finding.confidence)},
            {"suspected", finding.suspected},
            {"gpus", ids(finding.gpus)},
            {"odd_gpus", ids(finding.odd_gpus)},
            {"waiting_gpus", ids(finding.waiting_gpus)},
            {"start", number(to_seconds(finding.start), 3)},
            {"end", number(to_seconds(finding.end), 3)},
            {"seconds_lost", number(finding.seconds_lost, 3)},
            {"summary", printable(finding.summary)},
            {"evidence", texts(finding.evidence)},
            {"advice", texts(finding.advice)}};
  put(json, "speedup_at_most", finding.speedup, 3);
  put(json, "cost_lost", finding.cost_lost);
  return json;
}

Json findings_json(const Findings& findings) {
  Json array = Json::array();
  for (const Finding& finding : findings) array.push_back(finding_json(finding));
  return array;
}

void put_model_efficiency(Json& object, const diagnose::ModelEfficiency& model) {
  put(object, "mfu_ratio", model.mfu);
  put(object, "hfu_ratio", model.hfu);
  put(object, "mbu_ratio", model.mbu);
  put(object, "flops_per_token", model.flops_per_token, 0);
  put(object, "tflops_per_gpu", model.tflops_per_gpu, 3);
  put(object, "peak_tflops", model.peak_tflops, 3);
}

void put_efficiency_and_cost(Json& root, const diagnose::Diagnosis& diagnosis) {
  const diagnose::Efficiency& known = diagnosis.efficiency;
  Json efficiency = Json::object();
  put(efficiency, "busy_ratio", known.descent.busy);
  put(efficiency, "sm_active_ratio", known.descent.sm);
  put(efficiency, "tensor_active_ratio", known.descent.tensor);
  put(efficiency, "estimated_flops_ratio", known.descent.estimated_flops);
  if (known.throughput)
    put(efficiency, sprint("{}_per_second", known.throughput->unit()).c_str(), known.throughput->per_second, 3);
  if (known.model) put_model_efficiency(efficiency, *known.model);
  put(efficiency, "kilowatt_hours", diagnosis.kilowatt_hours, 9);
  root["efficiency"] = std::move(efficiency);
  if (const auto& cost = diagnosis.cost) {
    root["cost"] = {{"currency", printable(cost->currency)},
                    {"total", number(cost->total)},
                    {"per_hour", number(cost->per_hour)},
                    {"lost", number(cost->lost)}};
    put(root["cost"], "per_million_tokens", cost->per_million_tokens);
  }
  if (const auto status = diagnosis.run.job.exit_status()) {
    root["job"] = {{"exit_status", number(*status)}};
    put(root["job"], "wall_seconds", diagnosis.run.job.wall_seconds(), 3);
  }
}

}  // namespace

std::string explain_json(const diagnose::Diagnosis& diagnosis, const SourceInfo& source) {
  constexpr std::array kTimeBases{"utc", "local", "relative"};
  Json root{{"schema", kSchema},
            {"source", source_json(source)},
            {"gpus", Json::array()},
            {"findings", Json::array()},
            {"notes", texts(diagnosis.notes)}};
  root["source"]["start"] = number(to_seconds(diagnosis.run.start), 3);
  root["source"]["seconds"] = number(diagnosis.run.seconds, 3);
  root["source"]["time_base"] = kTimeBases[static_cast<size_t>(source.time_base)];
  for (const diagnose::GpuRun& gpu : diagnosis.run.gpus) root["gpus"].push_back(gpu_json(gpu));
  root["findings"] = findings_json(diagnosis.findings);
  for (size_t i = 0; i < diagnosis.findings.size(); ++i)
    root["findings"][i]["job"] = text_or_null(owner_of(diagnosis.findings[i], diagnosis.run));
  put_efficiency_and_cost(root, diagnosis);
  put_sensors(root, sensors_of(diagnosis.run));
  root["owners"] = owners_json(diagnosis);
  return root.dump(2) + '\n';
}

std::string status_json(const std::vector<diagnose::GpuStatus>& gpus, const SourceInfo& source, bool on_one_line,
                        bool with_unread, const SensorList& sensors) {
  Json root{{"schema", kSchema}, {"source", source_json(source)}, {"gpus", Json::array()}};
  for (const diagnose::GpuStatus& status : gpus) root["gpus"].push_back(gpu_status_json(status, with_unread));
  put_sensors(root, sensors);
  return root.dump(on_one_line ? -1 : 2) + '\n';
}

std::string current_findings_json(const Findings& findings) {
  return Json{{"schema", kSchema}, {"findings", findings_json(findings)}}.dump(2) + '\n';
}

std::string mfu_json(const diagnose::ModelEfficiency& efficiency, const diagnose::Workload& workload) {
  Json root{{"schema", kSchema}};
  put_model_efficiency(root, efficiency);
  put(root, "parameters", workload.model.parameters, 0);
  put(root, "all_parameters", workload.model.all_parameters, 0);
  root["notes"] = texts(efficiency.notes);
  return root.dump(2) + '\n';
}

std::string compare_json(const diagnose::Comparison& comparison, const std::array<SourceInfo, 2>& sources) {
  Json root{{"schema", kSchema},
            {"sources", Json::array({source_json(sources[0]), source_json(sources[1])})},
            {"outcome", name_of(comparison.outcome)},
            {"decided_by", text_or_null(comparison.decided_by)},
            {"summary", comparison.summary}};
  put(root, "speedup", comparison.speedup);
  root["changes"] = Json::object();
  for (const diagnose::Change& change : comparison.changes) {
    root["changes"][change.name] = {{"before", number(change.before)},
                                    {"after", number(change.after)},
                                    {"noise", number(change.noise)},
                                    {"exceeds_noise", change.exceeds_noise()}};
  }
  root["findings_new"] = findings_json(comparison.appeared);
  root["findings_gone"] = findings_json(comparison.gone);
  root["notes"] = texts(comparison.notes);
  return root.dump(2) + '\n';
}

std::string json_string(std::string_view text) { return Json(printable(text)).dump(); }

}  // namespace gpuwhy::view
