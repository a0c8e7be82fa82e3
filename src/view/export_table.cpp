#include "view/export_table.h"

#include <unordered_map>

#include "base/safe_text.h"
#include "base/text.h"
#include "model/hardware/sensor.h"
#include "model/servers/server.h"

namespace gpuwhy::view {
namespace {

bool belongs(EntityKind scope, ExportRows rows) {
  if (rows == ExportRows::Processes)
    return scope == EntityKind::Process || scope == EntityKind::Client || scope == EntityKind::Cgroup;
  if (rows == ExportRows::Gpus) return scope == EntityKind::Gpu || scope == EntityKind::Instance;
  if (rows == ExportRows::Sensors) return scope == EntityKind::Sensor;
  if (rows == ExportRows::Servers) return scope == EntityKind::Server;
  return scope == (rows == ExportRows::Host ? EntityKind::Host : EntityKind::Job);
}

// "ml/a ml/b"
std::string pods_given(const Entity& gpu, const Sample& sample) {
  std::vector<std::string> pods;
  for (const Observation& other : sample.observations) {
    const Owner& owner = other.entity->belongs_to;
    if (other.entity->kind == EntityKind::Allocation && other.entity->gpu == gpu.id && !owner.pod.empty())
      pods.push_back(sprint("{}/{}", owner.pod_namespace, owner.pod));
  }
  return join(pods, " ");
}

bool is_on_a_gpu(const Entity& process, const Sample& sample) {
  return std::ranges::any_of(sample.observations,
                             [&](const Observation& other) { return other.entity->process == process.id; });
}

// By id, for each GPU and MIG instance whose state is known. The keys point into `gpus`.
std::unordered_map<std::string_view, std::string_view> state_names(const std::vector<diagnose::GpuStatus>& gpus) {
  std::unordered_map<std::string_view, std::string_view> names;
  const auto add = [&](const diagnose::GpuStatus& status) {
    if (status.state != State::Unknown) names.emplace(status.gpu->id, name_of(status.state));
  };
  for (const diagnose::GpuStatus& gpu : gpus) {
    add(gpu);
    std::ranges::for_each(gpu.instances, add);
  }
  return names;
}

}  // namespace

ExportTable::ExportTable(ExportFormat format, ExportRows rows, SourceInfo source)
    : format_(format), rows_(rows), source_(std::move(source)) {
  for (const MetricInfo& metric : all_metrics()) {
    if (belongs(metric.scope, rows)) metrics_.push_back(metric.id);
  }
}

void ExportTable::add(const Sample& sample, std::string& out) {
  if (!start_) start_ = sample.time;
  if (rows_ == ExportRows::Gpus) recent_.add(sample);
  const std::vector<diagnose::GpuStatus> gpus = recent_.gpus();
  auto states = state_names(gpus);
  for (const Observation& observation : sample.observations) {
    const Entity& entity = *observation.entity;
    if (!belongs(entity.kind, rows_)) continue;
    // A GPU process has a row for each of its GPUs, and its cgroup's figures are in those rows.
    if (entity.kind == EntityKind::Cgroup || (entity.kind == EntityKind::Process && is_on_a_gpu(entity, sample)))
      continue;
    const Observation* process = entity.process.empty() ? nullptr : sample.find(entity.process);
    describe(observation, sample);
    add_metrics({&observation, process, process != nullptr ? sample.find(process->entity->cgroup) : nullptr});
    last_fields_.clear();
    if (source_.simulated) last_fields_.push_back({"simulated", true});
    if (rows_ == ExportRows::Gpus) last_fields_.push_back({"state", std::string(states[entity.id])});
    if (format_ == ExportFormat::Csv) {
      write_csv_row(out);
    } else {
      write_json_row(out);
    }
  }
}

void ExportTable::describe(const Observation& observation, const Sample& sample) {
  const Entity& entity = *observation.entity;
  const std::string time = source_.time_base == TimeBase::Relative
                               ? ""
                               : format_iso(sample.time) + (source_.time_base == TimeBase::Utc ? "Z" : "");
  fields_ = {{"time", time},
             {"elapsed_seconds", std::optional(to_seconds(sample.time - *start_))},
             {"span_seconds", std::optional(to_seconds(sample.span))},
             {"host", entity.host}};
  if (rows_ == ExportRows::Gpus) {
    fields_.insert(fields_.end(), {{"gpu", entity.id},
                                   {"index", std::optional<double>(entity.index)},
                                   {"instance", std::optional<double>(entity.instance)},
                                   {"name", entity.name},
                                   {"health", std::string(name_of(observation.health))},
                                   {"parent", entity.parent},
                                   {"allocated_to", pods_given(entity, sample)}});
  } else if (rows_ == ExportRows::Sensors) {
    fields_.insert(fields_.end(), {{"sensor", entity.id},
                                   {"name", entity.name},
                                   {"role", std::string(name_of(role_of(entity)))},
                                   {"gpu", entity.gpu}});
  } else if (rows_ == ExportRows::Servers) {
    fields_.insert(fields_.end(), {{"server", entity.name},
                                   {"address", std::string(setting_of(entity, ServerSetting::Address))},
                                   {"pid", std::optional<double>(entity.pid)},
                                   {"gpus", join(entity.gpus, " ")},
                                   {"model", std::string(setting_of(entity, ServerSetting::Model))}});
  } else if (rows_ == ExportRows::Processes) {
    const Observation* found = entity.process.empty() ? nullptr : sample.find(entity.process);
    const Entity& process = found != nullptr ? *found->entity : entity;
    fields_.insert(
        fields_.end(),
        {{"gpu", entity.gpu},
         {"pid", std::optional<double>(process.pid)},
         {"parent_pid", process.ancestors.empty() ? std::nullopt : std::optional<double>(process.ancestors.front())},
         {"user", process.user},
         {"name", process.name},
         {"command", process.command},
         {"rank", std::optional<double>(process.rank)},
         {"container", process.belongs_to.container},
         {"runtime", process.belongs_to.runtime},
         {"pod", process.belongs_to.pod},
         {"pod_namespace", process.belongs_to.pod_namespace},
         {"pod_uid", process.belongs_to.pod_uid},
         {"slurm_job", process.belongs_to.slurm_job},
         {"slurm_step", process.belongs_to.slurm_step}});
  }
}

void ExportTable::add_metrics(const std::vector<const Observation*>& observations) {
  readings_.clear();
  for (const Observation* observation : observations) {
    if (observation == nullptr) continue;
    for (const Reading& reading : observation->readings) {
      if (reading.present()) readings_.add(reading.metric, reading.value, to_seconds(reading.span));
    }
  }
}

// A tick can hold several readings of one metric, from a driver's ring. The row has their mean, or a counter's last.
double ExportTable::value_of(Metric metric) const {
  const Stat& stat = *readings_.find(metric);
  const int decimals = info(metric).decimals;
  return from_fixed(to_fixed(kind_of(metric) == MetricKind::Counter ? stat.last : stat.mean(), decimals), decimals);
}

std::string ExportTable::csv_text(const Field& field) {
  if (const auto* text = std::get_if<std::string>(&field.value)) return csv_cell(*text);
  if (const auto* flag = std::get_if<bool>(&field.value)) return *flag ? "true" : "false";
  const auto& number = std::get<std::optional<double>>(field.value);
  return number ? sprint("{}", *number) : "";
}

Json ExportTable::json_value(const Field& field) {
  if (const auto* text = std::get_if<std::string>(&field.value)) return text->empty() ? Json::omitted() : Json(*text);
  if (const auto* flag = std::get_if<bool>(&field.value)) return *flag;
  const auto& number = std::get<std::optional<double>>(field.value);
  return number ? Json(*number) : Json::omitted();
}

void ExportTable::write_csv_row(std::string& out) {
  if (!std::exchange(header_written_, true)) {
    for (const Field& field : fields_) out.append(field.name).push_back(',');
    for (const Metric metric : metrics_) out.append(info(metric).name).push_back(',');
    for (const Field& field : last_fields_) out.append(field.name).push_back(',');
    out.back() = '\n';
  }
  for (const Field& field : fields_) out.append(csv_text(field)).push_back(',');
  for (const Metric metric : metrics_) {
    if (readings_.has(metric)) out += sprint("{}", value_of(metric));
    out.push_back(',');
  }
  for (const Field& field : last_fields_) out.append(csv_text(field)).push_back(',');
  out.back() = '\n';
}

void ExportTable::write_json_row(std::string& out) const {
  Json row = Json::object();
  for (const Field& field : fields_) row.set(field.name, json_value(field));
  for (const Metric metric : metrics_) {
    if (readings_.has(metric)) row.set(info(metric).name, value_of(metric));
  }
  for (const Field& field : last_fields_) row.set(field.name, json_value(field));
  out += row.line();
}

}  // namespace gpuwhy::view
