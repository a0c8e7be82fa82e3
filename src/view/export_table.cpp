#include "view/export_table.h"

#include "base/safe_text.h"
#include "base/text.h"
#include "model/sensor.h"
#include "model/stats.h"
#include "view/json/json.h"

namespace gpuwhy::view {
namespace {

bool belongs(EntityKind scope, ExportRows rows) {
  if (rows == ExportRows::Processes)
    return scope == EntityKind::Process || scope == EntityKind::Client || scope == EntityKind::Cgroup;
  if (rows == ExportRows::Gpus) return scope == EntityKind::Gpu || scope == EntityKind::Instance;
  if (rows == ExportRows::Sensors) return scope == EntityKind::Sensor;
  return scope == (rows == ExportRows::Host ? EntityKind::Host : EntityKind::Job);
}

std::string number_or_empty(std::optional<int> number) { return number ? std::to_string(*number) : ""; }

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

}  // namespace

ExportTable::ExportTable(ExportFormat format, ExportRows rows, SourceInfo source)
    : format_(format), rows_(rows), source_(std::move(source)) {
  for (const MetricInfo& metric : all_metrics()) {
    if (belongs(metric.scope, rows)) metrics_.push_back(metric.id);
  }
}

void ExportTable::add(const Sample& sample, std::string& out) {
  if (!start_) start_ = sample.time;
  for (const Observation& observation : sample.observations) {
    const Entity& entity = *observation.entity;
    if (!belongs(entity.kind, rows_)) continue;
    // A GPU process has a row for each of its GPUs, and its cgroup's figures are in those rows.
    if (entity.kind == EntityKind::Cgroup || (entity.kind == EntityKind::Process && is_on_a_gpu(entity, sample)))
      continue;
    const Observation* process = entity.process.empty() ? nullptr : sample.find(entity.process);
    describe(observation, sample);
    add_metrics({&observation, process, process != nullptr ? sample.find(process->entity->cgroup) : nullptr});
    if (source_.simulated) fields_.push_back({"simulated", "true"});
    write_row(out);
  }
}

void ExportTable::describe(const Observation& observation, const Sample& sample) {
  const Entity& entity = *observation.entity;
  const std::string time = source_.time_base == TimeBase::Relative
                               ? ""
                               : format_iso(sample.time) + (source_.time_base == TimeBase::Utc ? "Z" : "");
  fields_ = {{"time", time, true},
             {"elapsed_seconds", sprint("{}", to_seconds(sample.time - *start_))},
             {"span_seconds", sprint("{}", to_seconds(sample.span))},
             {"host", entity.host, true}};
  if (rows_ == ExportRows::Gpus) {
    fields_.insert(fields_.end(), {{"gpu", entity.id, true},
                                   {"index", number_or_empty(entity.index)},
                                   {"instance", number_or_empty(entity.instance)},
                                   {"name", entity.name, true},
                                   {"health", std::string(name_of(observation.health)), true},
                                   {"parent", entity.parent, true},
                                   {"allocated_to", pods_given(entity, sample), true}});
  } else if (rows_ == ExportRows::Sensors) {
    fields_.insert(fields_.end(), {{"sensor", entity.id, true},
                                   {"name", entity.name, true},
                                   {"role", std::string(name_of(role_of(entity))), true},
                                   {"gpu", entity.gpu, true}});
  } else if (rows_ == ExportRows::Processes) {
    const Observation* found = entity.process.empty() ? nullptr : sample.find(entity.process);
    const Entity& process = found != nullptr ? *found->entity : entity;
    fields_.insert(fields_.end(),
                   {{"gpu", entity.gpu, true},
                    {"pid", number_or_empty(process.pid)},
                    {"parent_pid", process.ancestors.empty() ? "" : std::to_string(process.ancestors.front())},
                    {"user", process.user, true},
                    {"name", process.name, true},
                    {"command", process.command, true},
                    {"rank", number_or_empty(process.rank)},
                    {"container", process.belongs_to.container, true},
                    {"runtime", process.belongs_to.runtime, true},
                    {"pod", process.belongs_to.pod, true},
                    {"pod_namespace", process.belongs_to.pod_namespace, true},
                    {"pod_uid", process.belongs_to.pod_uid, true},
                    {"slurm_job", process.belongs_to.slurm_job, true},
                    {"slurm_step", process.belongs_to.slurm_step, true}});
  }
}

// A tick can hold several readings of one metric, from a driver's ring. The row has their mean, or a counter's last.
void ExportTable::add_metrics(const std::vector<const Observation*>& observations) {
  StatSet<Metric> stats;
  for (const Observation* observation : observations) {
    if (observation == nullptr) continue;
    for (const Reading& reading : observation->readings) {
      if (reading.present()) stats.add(reading.metric, reading.value, to_seconds(reading.span));
    }
  }
  for (const Metric metric : metrics_) {
    const auto mean = kind_of(metric) == MetricKind::Counter ? stats.last(metric) : stats.mean(metric);
    const int decimals = info(metric).decimals;
    fields_.push_back({info(metric).name, mean ? sprint("{}", from_fixed(to_fixed(*mean, decimals), decimals)) : ""});
  }
}

void ExportTable::write_row(std::string& out) {
  if (format_ == ExportFormat::Csv) {
    if (!std::exchange(header_written_, true)) {
      for (const Field& field : fields_) out.append(field.name).push_back(&field == &fields_.back() ? '\n' : ',');
    }
    for (const Field& field : fields_)
      out.append(field.is_text ? csv_cell(field.value) : field.value).push_back(&field == &fields_.back() ? '\n' : ',');
    return;
  }
  char separator = '{';
  for (const Field& field : fields_) {
    if (field.value.empty()) continue;
    out += sprint("{}\"{}\":{}", std::exchange(separator, ','), field.name,
                  field.is_text ? json_string(field.value) : field.value);
  }
  out += "}\n";
}

}  // namespace gpuwhy::view
