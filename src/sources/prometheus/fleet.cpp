#include "sources/prometheus/fleet.h"

#include "ingest/round/logged_values.h"
#include "model/jobs/owner_job.h"

namespace gpuwhy::sources {

std::pair<FleetDevice*, EntityPtr> Fleet::identify(const Dialect& dialect, const ingest::StoredSeries& series) {
  auto labels = dialect.read_labels(series);
  const auto found = !labels ? devices.end() : devices.find(labels->instance ? labels->instance->id : labels->gpu.id);
  if (found == devices.end() || found->second.dialect != &dialect) return {};
  FleetDevice& device = found->second;
  Owner owner = labels->owner.value_or(Owner{});
  if (owner.pod == device.exporter_pod) owner.pod = owner.pod_namespace = "";
  const std::string user = dialect.is_ours ? ingest::kept_text(series.label("user")) : "";
  if (owner == Owner{} && user.empty()) return {&device, nullptr};

  const Entity& gpu = *device.entity;
  const auto told = jobs_of_pods.find(owner.pod_namespace + '/' + owner.pod);
  JobKey job = owner == Owner{}                                        ? JobKey(JobKey::User{user, gpu.host})
               : told != jobs_of_pods.end() && owner.slurm_job.empty() ? told->second
                                                                       : job_of(owner);
  return {&device, share({.kind = EntityKind::Allocation,
                          .id = sprint("{}/given-to/{}/{}", gpu.id, owner.label(), user),
                          .host = gpu.host,
                          .gpu = gpu.id,
                          .user = user,
                          .job = std::move(job),
                          .belongs_to = std::move(owner)})};
}

}  // namespace gpuwhy::sources
